//! Finds a version in the words around a name: `Python 3.8`, `upgraded Node to v20`, `version 2 of X`.

use super::number::{Form, Number, is_among};
use super::pieces::{Kind, Piece, Pieces};
use super::{Found, Place, release_starting};

/// These say what a product is, or which edition or build of it, and may stand between its name and its version.
const APPOSITIVES: &str = "package library lib module framework sdk runtime environment server gem crate cli desktop \
    engine compiler toolkit software program statistical statistics database db browser editor ide app tool image \
    edition community professional pro enterprise home ultimate express ce ee se lts stable nightly beta preview \
    insiders channel build tag branch os x x64 x86 x86_64 amd64 arm64 aarch64 arm ia32 nt gnu linux dependency update \
    installation";
/// After a library, these mean the library. After a language or an application, they mean another product.
const ADD_ONS: &str = "plugin extension driver client provider api";
/// These may lead from a name to its version, as in `Moto was recently bumped to 5.0`.
const LINKS: &str = "is was are been has be to from at as i i'm i’m i've we am have use using used running installed \
    currently now recently still just only also the a my its it's latest newest current new old older newer least \
    than above below over before after since until prior up number no which that shows says of released resolved";
const CHANGES: &str = "upgrade upgraded upgrading update updated updating downgrade downgraded downgrading bump bumped \
    bumping migrate migrated migrating switch switched switching revert reverted reverting pin pinned pinning moved \
    rolled";
/// An integer before one of these is a count, unless the tagger calls it a version.
const COUNTED: &str = "files lines rows columns threads cores cpus nodes instances servers containers users items \
    errors warnings tests processes workers replicas pods jobs requests records tables ways different more other of";
/// These products number their releases by year.
const YEARLY: &str = "visual sql windows office excel word outlook access powerpoint sharepoint exchange msvc tfs team \
    unity intellij pycharm delphi autocad matlab maya photoshop coldfusion biztalk dynamics labview rust amazon";
/// A version is at most this many pieces after its name.
const REACH: usize = 16;

/// What lies between a name and a number.
#[derive(Default)]
struct Gap {
    /// It has a word such as `version`.
    has_keyword: bool,
    /// It has a mark or a word that is not part of the name's own phrase.
    is_loose: bool,
    /// It has a word that no list knows.
    is_far: bool,
    is_change: bool,
    has_from: bool,
}

/// Returns the version that follows the name.
pub fn after<'a>(place: &Place<'a, '_>) -> Option<Found<'a>> {
    let release = release_name(place);
    let start = release.map_or(place.bytes.end, |(_, end)| end);
    number_after(place, start).or(release.map(|(version, end)| Found { version, start: end }))
}

/// Returns the `Catalina` of `macOS Catalina`, and its end.
fn release_name(place: &Place) -> Option<(&'static str, usize)> {
    let rest = place.prose[place.bytes.end..place.sentence.end].trim_start_matches([' ', '(']);
    release_starting(place.name, rest).map(|release| (release, place.sentence.end - rest.len() + release.len()))
}

fn number_after<'a>(place: &Place<'a, '_>, start: usize) -> Option<Found<'a>> {
    let before = place.before();
    let is_topic = matches!(&before[..], [.., keyword, of] if keyword.is_keyword() && of.is("of"));
    let is_change = before.iter().any(|piece| piece.is(CHANGES));
    let mut gap = Gap { is_change, ..Gap::default() };
    let (mut is_topic, mut previous) = (is_topic, None::<Piece>);
    let mut pieces = Pieces::new(place.prose, start..place.sentence.end);
    for _ in 0..REACH {
        let piece = pieces.next().filter(|piece| piece.start < place.next_name)?;
        match piece.kind {
            Kind::Number(number) => {
                let is_announced = previous.is_some_and(|own| own.is_keyword() || own.is("to from") && gap.is_change)
                    || is_topic && previous.is_some_and(|own| own.is("is was : ("));
                if gap.is_far && !is_announced || belongs_to_what_follows(&gap, pieces.clone()) {
                    return None;
                }
                gap.has_keyword |= is_topic;
                if piece.is_attached && !number.bare.contains('.') {
                    // In `python3 3.6.9` the digit belongs to the name, and in `tf.v1.keras` to a longer one.
                    let next = pieces.clone().take(3).find(|next| !next.is("= : @ > ~"));
                    if let Some(next) = next.filter(|next| next.number().is_some_and(|own| own.form > Form::Integer))
                        && previous.is_none()
                    {
                        return Found::of(&next);
                    }
                    if is_part_of_word(place, &piece) {
                        return None;
                    }
                }
                let found = is_version(place, &gap, &piece, &number, pieces.clone()).then(|| Found::of(&piece))??;
                return target(pieces).filter(|_| gap.has_from).or(Some(found));
            }
            Kind::Measure => return None,
            // The dot is that of `ver. 2` or `v. 2`.
            Kind::Mark('.') if previous.is_some_and(|own| own.is("v ver no")) => continue,
            Kind::Mark('"' | '\'' | '“' | '”' | '`' | '*' | '®' | '™' | '^' | '~' | '=' | '<' | '>' | '≥' | '≤') =>
                {}
            Kind::Mark('@' | '-' | '_' | '/' | ':') if piece.is_attached && is_followed_closely(&pieces) => {}
            Kind::Mark(':' | '：' | '(' | '（' | ')' | '[' | ']' | '-' | '–' | '—' | '@' | '→') => {
                gap.is_loose = true
            }
            Kind::Mark(',') if pieces.clone().next().is_some_and(|next| may_follow_comma(&next)) => gap.is_loose = true,
            Kind::Mark(_) => return None,
            Kind::Word if piece.is_keyword() => {
                is_topic |= !gap.is_loose;
                gap.has_keyword = true;
            }
            Kind::Word if !gap.is_far && is_appositive(place, &piece) => {}
            // `uname -a` prints the host's name before the kernel's version.
            Kind::Word if place.name == "Linux" && previous.is_none() && starts_with_kernel(pieces.clone()) => {}
            Kind::Word if piece.is(CHANGES) => (gap.is_change, gap.is_loose) = (true, true),
            Kind::Word if piece.is(LINKS) => {
                // In `it fails on Windows since 2.1`, the version is that of the thing that fails.
                if place.is_system() && !is_topic && !gap.is_change && !piece.is("is was") {
                    return None;
                }
                gap.is_loose = true;
            }
            Kind::Word if piece.is("and or but") || piece.is(ADD_ONS) || place.is_system() && !is_topic => return None,
            // The word goes on with another name, as in `react-dom`.
            Kind::Word if piece.is_attached && !gap.is_loose => return None,
            Kind::Word => (gap.is_far, gap.is_loose) = (true, true),
        }
        gap.has_from |= piece.is("from");
        previous = Some(piece);
    }
    None
}

/// Returns whether an attached integer is a part of a word, as in `python3-pip`, `opengl32` or `pipelines-1.yml`.
fn is_part_of_word(place: &Place, number: &Piece) -> bool {
    let touches_name = number.start == place.bytes.end;
    match place.prose.as_bytes()[number.end()..place.sentence.end] {
        [b'.', b'a'..=b'z', ..] => true,
        [b'-' | b'_', b'a'..=b'z', ..] => touches_name,
        _ => touches_name && number.is("32 64"),
    }
}

fn starts_with_kernel(mut rest: Pieces) -> bool {
    rest.next().and_then(|piece| piece.number()).is_some_and(|own| own.form == Form::Version && own.bare.contains('-'))
}

fn is_followed_closely(rest: &Pieces) -> bool {
    rest.clone().next().is_some_and(|next| next.is_attached)
}

fn may_follow_comma(piece: &Piece) -> bool {
    piece.is_keyword() || piece.is("currently") || piece.number().is_some_and(|number| number.form > Form::Integer)
}

fn is_appositive(place: &Place, word: &Piece) -> bool {
    word.is(APPOSITIVES)
        || word.text.starts_with(|first: char| first.is_ascii_digit())
        || word.is("kernel") && place.name == "Linux"
        || word.is(ADD_ONS) && place.name_type == "Library"
}

/// Returns whether a number that is not next to the name goes on with `of` or `version of`.
fn belongs_to_what_follows(gap: &Gap, mut rest: Pieces) -> bool {
    gap.is_loose && rest.find(|piece| !piece.is_keyword()).is_some_and(|piece| piece.is("of"))
}

fn is_version(place: &Place, gap: &Gap, piece: &Piece, number: &Number, mut rest: Pieces) -> bool {
    // The number in `C 6.2.5` is a section of the standard.
    if matches!(place.name, "C" | "C++") && number.bare.contains('.') {
        return false;
    }
    let is_tagged = place.is_tagged_version(piece);
    if number.form > Form::Integer || gap.has_keyword && !gap.is_far {
        return true;
    }
    let name = &place.prose[place.bytes.clone()];
    let is_line_number = name.contains('.') && place.prose[place.bytes.end..].starts_with(':') && piece.is_attached;
    let is_count = !is_tagged && rest.next().is_some_and(|next| next.is(COUNTED));
    let is_plausible = match number.major() {
        32 | 64 | 86 => !place.is_system() || place.name == "Fedora",
        1..200 => true,
        1995..2040 => is_tagged || place.name.split(' ').any(|word| is_among(YEARLY, word)),
        _ => false,
    };
    let is_placed = !gap.is_loose || is_tagged || gap.has_keyword || gap.is_change && !gap.is_far;
    is_plausible && is_placed && !is_line_number && !is_count
}

/// Returns the new version in the rest of `from 1.2 to 1.3`.
fn target(rest: Pieces<'_>) -> Option<Found<'_>> {
    let mut rest = rest.take(6).filter(|piece| !piece.is_keyword() && !piece.is_mark() && !piece.is("the latest"));
    rest.next().filter(|piece| piece.is("to"))?;
    Found::of(&rest.next()?)
}

/// Returns the version in `version 2 of X`, `v2 of the X`, `the 2.1 release of X`, `with 2.5 X` or `Since v2, X`.
pub fn before<'a>(place: &Place<'a, '_>) -> Option<Found<'a>> {
    let mut pieces = place.before();
    pieces.retain(|piece| !piece.is("the \" ' “ ` ( ) +"));
    // In `version 2 for Windows` and `Since v2, Windows is supported`, the version is that of another program.
    let is_program = !place.is_system();
    let opens_sentence =
        is_program && pieces.len() <= 5 && pieces.first().is_some_and(|own| own.is("since as starting"));
    let (piece, has_keyword) = match &pieces[..] {
        [.., number, keyword, of] if of.is("of") && keyword.is_keyword() => (number, true),
        [.., number, branch, of] if of.is("of") && branch.is("branch series") => (number, false),
        [.., keyword, number, of] if keyword.is_keyword() && (of.is("of") || of.is("for") && is_program) => {
            (number, true)
        }
        [.., lead, number, comma]
            if opens_sentence && comma.is(",") && (lead.is_keyword() || lead.is("since of with from")) =>
        {
            (number, lead.is_keyword())
        }
        [.., number, of] if of.is("of") => (number, false),
        [.., lead, number] if lead.is("with using use on in running installed to") => (number, false),
        _ => return None,
    };
    let form = piece.number()?.form;
    let is_sure = has_keyword || form == Form::Version || form == Form::Decimal && place.is_tagged_version(piece);
    Found::of(piece).filter(|_| is_sure)
}
