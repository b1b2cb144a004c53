//! Some systems' releases have names, such as the `Catalina` of `macOS Catalina`.

/// Each system's canonical name, and its releases with commas between them.
const RELEASES: [(&str, &str); 5] = [
    ("Windows", "XP,Vista"),
    (
        "macOS",
        "Tiger,Leopard,Snow Leopard,Lion,Mountain Lion,Mavericks,Yosemite,El Capitan,Sierra,High Sierra,Mojave,\
         Catalina,Big Sur,Monterey,Ventura,Sonoma,Sequoia,Tahoe",
    ),
    ("Ubuntu", "Hardy,Karmic,Lucid,Maverick,Natty,Oneiric,Precise,Trusty,Xenial,Bionic,Focal,Jammy,Noble"),
    ("Debian", "Lenny,Squeeze,Wheezy,Jessie,Stretch,Buster,Bullseye,Bookworm,Trixie"),
    ("Android", "Froyo,Gingerbread,Honeycomb,Ice Cream Sandwich,Jelly Bean,KitKat,Lollipop,Marshmallow,Nougat,Oreo"),
];

/// Returns the release of `system` that the text starts with.
pub fn release_starting(system: &str, text: &str) -> Option<&'static str> {
    let (_, releases) = RELEASES.iter().find(|(name, _)| *name == system)?;
    releases.split(',').find(|release| {
        text.split_at_checked(release.len())
            .is_some_and(|(own, after)| own.eq_ignore_ascii_case(release) && !after.starts_with(char::is_alphabetic))
    })
}
