//! Reads the commands that install packages.

use super::words::ENGLISH;
use super::{Package, images, pattern, shell};
use crate::software::versions::is_among;

struct Installer {
    programs: &'static str,
    subcommands: &'static [&'static [&'static str]],
    /// The next word after one of these flags is its value.
    flags: &'static str,
    /// The next word after one of these flags is the version of the package.
    version_flags: &'static str,
}

const PIP_FLAGS: &str = "-r -c -e -i -f -t -p -C -G -E --requirement --constraint --editable --index --index-url \
    --extra-index-url --find-links --target --prefix --root --src --proxy --trusted-host --platform --python --group \
    --python-version --no-binary --only-binary --upgrade-strategy --cache-dir --timeout --extra --extras --source \
    --config-settings --global-option --install-option --use-feature --progress-bar --optional --cert --log";

const INSTALLERS: [Installer; 9] = [
    Installer {
        programs: "pip pipx pipenv uv poetry pdm rye easy_install",
        subcommands: &[&["install"], &["add"], &["pip", "install"], &["tool", "install"]],
        flags: PIP_FLAGS,
        version_flags: "",
    },
    Installer {
        programs: "conda mamba micromamba pixi",
        subcommands: &[&["install"], &["create"], &["add"]],
        flags: "-c -n -p -f --channel --name --prefix --file --clone --revision --solver",
        version_flags: "",
    },
    Installer {
        programs: "npm cnpm yarn pnpm bun bower expo ng",
        subcommands: &[&["install"], &["i"], &["add"], &["global", "add"]],
        flags: "-w -C --prefix --registry --workspace --filter --tag --cache --cwd --omit --only --loglevel \
            --network-timeout --modules-folder --cache-folder",
        version_flags: "",
    },
    Installer {
        programs: "cargo",
        subcommands: &[&["add"], &["install"], &["binstall"]],
        flags: "-F -p -j --features --git --branch --tag --rev --path --root --target --package --rename --bin \
            --example --registry --profile --manifest-path --jobs",
        version_flags: "--version --vers",
    },
    Installer { programs: "go", subcommands: &[&["get"], &["install"]], flags: "-tags -ldflags", version_flags: "" },
    Installer {
        programs: "apt apt-get aptitude yum dnf microdnf zypper apk pkg brew port snap",
        subcommands: &[&["install"], &["add"], &["reinstall"], &["cask", "install"]],
        flags: "-o -t -X --virtual --repository --target-release --enablerepo --channel",
        version_flags: "",
    },
    Installer { programs: "pacman yay", subcommands: &[&[]], flags: "", version_flags: "" },
    Installer {
        programs: "gem bundle choco winget scoop vcpkg nuget cabal",
        subcommands: &[&["install"], &["add"]],
        flags: "-n -i -s -j --source --platform --path --without --with --jobs --retry --gemfile \
            --install-dir --params",
        version_flags: "-v --version",
    },
    Installer {
        programs: "composer dotnet flutter dart",
        subcommands: &[
            &["require"],
            &["global", "require"],
            &["add", "package"],
            &["tool", "install"],
            &["pub", "add"],
        ],
        flags: "-s -f --source --framework --tool-path",
        version_flags: "-v --version",
    },
];

pattern!(ANY_COMMAND, r"\b(?:install|reinstall|binstall|add|i|get|create|require|pacman|yay|docker|podman)\b");

pub fn read<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    if !ANY_COMMAND.is_match(code) {
        return;
    }
    shell::commands(code, |words| {
        let Some((program, arguments)) = words.split_first() else { return };
        let program = shell::program(program);
        if matches!(program, "docker" | "podman" | "nvidia-docker") {
            packages.extend(images::of_command(arguments));
        } else if let Some(installer) = INSTALLERS.iter().find(|own| has(own.programs, program)) {
            installer.read(program, arguments, packages);
        }
    });
}

/// Flags and programs are told apart by case.
fn has(list: &str, word: &str) -> bool {
    !word.is_empty() && list.split(' ').any(|own| own == word)
}

impl Installer {
    fn read<'a>(&self, program: &str, arguments: &[&'a str], packages: &mut Vec<Package<'a>>) {
        let (mut operands, mut version, mut words) = (Vec::new(), None, arguments.iter().copied());
        while let Some(word) = words.next() {
            let (flag, value) = word.split_once('=').unzip();
            if has(self.version_flags, flag.unwrap_or(word)) {
                version = value.or_else(|| words.next());
            } else if has(self.flags, word) {
                words.next();
            } else if word == "--" || word.starts_with(['>', '<']) || word.starts_with("2>") {
                break;
            } else if !word.starts_with(['-', '+']) {
                operands.push(word);
            }
        }
        let Some(subcommand) = self.subcommands.iter().find(|own| operands.starts_with(own)) else { return };
        let is_sync = || arguments.first().is_some_and(|flag| flag.starts_with("-S") && !flag.contains(['s', 'i']));
        if subcommand.is_empty() && !is_sync() {
            return;
        }
        for spec in operands[subcommand.len()..].iter().take_while(|word| !is_among(ENGLISH, word)) {
            let package = package(program, spec);
            packages.extend(package.map(|package| version.map_or(package, |version| package.with(version))));
        }
    }
}

fn package<'a>(program: &str, spec: &'a str) -> Option<Package<'a>> {
    if program == "go" {
        let (path, version) = spec.split_once('@').unwrap_or((spec, ""));
        return Some(Package::go_module(path)?.with(version));
    }
    // A channel or a tap may come first, as in `conda-forge::numpy` and `hashicorp/tap/terraform`.
    let spec = spec.rsplit("::").next()?;
    let spec = if program == "brew" && !spec.contains(':') { spec.rsplit('/').next()? } else { spec };
    let package = Package::from_spec(spec)?;
    let slashes = usize::from(spec.starts_with('@') || program == "composer");
    let is_address = spec.contains("://") || spec.starts_with("git@") || spec.ends_with(':');
    (package.text.matches('/').count() == slashes && !is_address).then_some(package)
}
