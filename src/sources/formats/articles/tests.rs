use super::{JATS, Package};
use crate::sources::formats::Format;
use crate::sources::formats::tests::read;

fn article(ids: &[(&str, &str)]) -> String {
    let ids: String =
        ids.iter().map(|(kind, id)| format!("<article-id pub-id-type='{kind}'>{id}</article-id>")).collect();
    format!("<article><front><article-meta>{ids}</article-meta></front></article>\n")
}

/// Returns each document's id, and each bad row's message.
fn ids(rows: Vec<String>) -> Vec<String> {
    rows.iter()
        .map(|row| row.split(": <").next().filter(|id| !id.starts_with("line")).unwrap_or(row).to_owned())
        .collect()
}

fn package(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn the_id_is_the_doi_or_the_pmcid_or_the_files_name() {
    let articles = [article(&[("pmc", "7"), ("doi", "10.1/a&lt;b")]), article(&[("pmc", "8")]), article(&[])];
    let set = format!("<pmc-articleset>\n{}<article><p></article>\n</pmc-articleset>\n", articles.concat());
    let broken = "line 5: the XML is broken: </article> stands where </p> is due";
    assert_eq!(ids(read(&JATS, &set).unwrap()), ["10.1/a<b", "PMC8", "input:4", broken]);
    assert_eq!(read(&JATS, &articles[2]).unwrap(), [format!("input: {}", articles[2])]);
    let cut = read(&JATS, set.replace("</pmc-articleset>", "")).unwrap_err();
    assert!(cut.to_string().contains("cut off"), "{cut}");
}

#[test]
fn broken_xml_is_a_bad_row_at_its_line() {
    for second_line in
        ["<p>a < b</p></article>", "<p>R&D</p></article>", "<p a=1/></article>", "<p>cut", "<p", "&#xZ;</article>"]
    {
        let rows = read(&JATS, format!("<article>\n{second_line}")).unwrap();
        assert!(matches!(&rows[..], [row] if row.starts_with("line 2: the XML is broken")), "{rows:?}");
    }
    assert!(read(&JATS, "<html></html>").unwrap()[0].contains("root element"));
}

#[test]
fn only_a_real_end_tag_ends_an_article() {
    let quoting = "<article><![CDATA[</article> a]]><!-- </article> b --></article>\n";
    let prefixed = "<j:article></j:article>\n";
    let set = format!("<pmc-articleset>{quoting}{prefixed}{quoting}</pmc-articleset>");
    assert_eq!(ids(read(&JATS, &set).unwrap()), ["input", "input:2", "input:3"]);
}

#[test]
fn a_declared_encoding_is_followed() {
    let latin = b"<?xml version='1.0' encoding='ISO-8859-1'?>\n<article>caf\xe9</article>";
    assert!(read(&JATS, latin).unwrap()[0].contains("café"));
    assert!(read(&JATS, b"<article>\ncaf\xe9</article>").unwrap()[0].starts_with("line 2: the text is not UTF-8"));
}

#[test]
fn the_root_tells_articles_from_a_dump_and_from_html() {
    for (head, format) in [
        ("<?xml version='1.0'?><TEI><row>", Some(Format::Tei)),
        ("<!DOCTYPE article PUBLIC 'a' 'b.dtd'><!-- <posts> --><article>", Some(Format::Jats)),
        ("<?xml version='1.0'?><posts><row Body='&lt;article>'/>", Some(Format::Dump)),
        ("<article><h1>News</h1>", None),
    ] {
        assert_eq!(Format::from_signature(head.as_bytes()), format, "{head}");
    }
}

#[test]
fn a_package_gives_its_articles_and_every_cut_is_refused() {
    let (first, second, long) = (article(&[("pmcid", "PMC1")]), article(&[]), format!("{}/b.xml", "d".repeat(120)));
    let bytes = package(&[
        ("PMC1/a.pdf", &[0; 1500]),
        ("PMC1/a.nxml", first.as_bytes()),
        ("PMC1/._a.nxml", b"\0\x05"),
        ("PMC1/model.xml", b"<sbml/>"),
        (&long, second.as_bytes()),
        ("c.nxml", b"<article>\n"),
    ]);
    let broken = "line 1: in \"c.nxml\", the XML is broken: it ends inside <article>";
    assert_eq!(ids(read(&Package, &bytes).unwrap()), ["PMC1", &long, broken]);
    assert_eq!(Format::from_signature(&bytes), Some(Format::Tar));
    for length in (0..bytes.len() - 1024).step_by(128) {
        assert!(read(&Package, &bytes[..length]).is_err(), "{length}");
    }
}
