//! The rules of BizTalk's map compiler.

use super::Imported;
use super::files::{From, constant, functoid, map, node, schema, script};
use crate::sandbox::{Exits, assert_holds};

const ORDER: &str = "In{Id Note? Due~ Ship?{City} Line*{Sku Qty Price Tag*} Fee*{Name}}";

const LINES: &str = "<Id>7</Id><Line><Sku>a</Sku><Qty>2</Qty><Price>1.10</Price><Tag>x</Tag><Tag>y</Tag></Line>\
                     <Line><Sku>b</Sku><Qty>0</Qty><Price>2.2</Price></Line><Fee><Name>post</Name></Fee>";

/// The map `M`, from `In` to `Out`.
pub(super) fn imported(source: &str, target: &str, links: &[(&str, From)]) -> Imported {
    Imported::of(&[
        ("In.xsd", schema(source)),
        ("Out.xsd", schema(target)),
        ("M.btm", map("In", "Out", links)),
    ])
}

impl Imported {
    /// What is inside the root of the result, from what is inside that of the source.
    #[track_caller]
    pub(super) fn maps(&self, content: &str) -> String {
        let xsi = "http://www.w3.org/2001/XMLSchema-instance";
        self.sandbox
            .write("in.xml", format!("<n:In xmlns:n='urn:In' xmlns:xsi='{xsi}'>{content}</n:In>"));
        let result = self.sandbox.fermata("map out/Shop M in.xml").exits(0).stdout;
        result.split_once('>').unwrap().1.trim_end().trim_end_matches("</ns0:Out>").into()
    }
}

#[track_caller]
fn check(target: &str, links: &[(&str, From)], content: &str, expected: &str) {
    assert_eq!(imported(ORDER, target, links).all_native().maps(content), expected);
}

#[test]
fn a_field_is_written_unless_its_source_is_optional_and_missing() {
    let links = [("Id", node("Id")), ("Note", node("Note")), ("To/City", node("Ship/City"))];
    check("Out{Id Note To{City}}", &links, "", "<Id/>");
    check(
        "Out{Id Note To{City}}",
        &links,
        "<Note> a </Note><Ship><City/></Ship>",
        "<Id/><Note> a </Note><To><City/></To>",
    );
}

#[test]
fn defaults_are_written_and_nil_is_carried_over() {
    let expected = r#"<Head><Kind>bill</Kind></Head><Due xsi:nil="true"/>"#;
    check(
        "Out{Head?{Kind=bill Other} Due~}",
        &[("Due", node("Due"))],
        "<Due xsi:nil='true'/>",
        expected,
    );
}

#[test]
fn loops_follow_from_the_links() {
    let links = [
        ("Row/Order", node("Id")),
        ("Row/@sku", node("Line/Sku")),
        ("Row/Tag", node("Line/Tag")),
        ("Sku", node("Line/Sku")),
    ];
    let expected = r#"<Row sku="a"><Order>7</Order><Tag>x</Tag><Tag>y</Tag></Row><Row sku="b"><Order>7</Order></Row><Sku>a</Sku><Sku>b</Sku>"#;
    check("Out{Row*{@sku Order Tag*} Sku*}", &links, LINES, expected);
}

#[test]
fn a_looping_functoid_makes_a_run_for_each_input() {
    let links = [
        ("Row", functoid(424, [node("Fee"), node("Line")])),
        ("Row/Name", node("Line/Sku")),
        ("Row/Name", node("Fee/Name")),
    ];
    check(
        "Out{Row*{Name}}",
        &links,
        LINES,
        "<Row><Name>post</Name></Row><Row><Name>a</Name></Row><Row><Name>b</Name></Row>",
    );
}

#[test]
fn a_logical_functoid_decides_whether_its_node_is_written() {
    let links = [
        ("Row", functoid(311, [node("Line/Qty"), constant("0.0")])),
        ("Row/Sku", node("Line/Sku")),
    ];
    check("Out{Row*{Sku}}", &links, LINES, "<Row><Sku>a</Sku></Row>");
}

#[test]
fn value_mapping_keeps_the_record_and_flattening_loops_inside_it() {
    let inputs = || [functoid(315, [node("Line/Sku"), constant("b")]), node("Line/Price")];
    let through_another = functoid(107, [functoid(375, inputs()), constant("!")]);
    check("Out{Row*{B}}", &[("Row/B", through_another)], LINES, "<Row/><Row><B>2.2!</B></Row>");
    check("Out{Row*{B}}", &[("Row/B", functoid(374, inputs()))], LINES, "<Row><B>2.2</B></Row>");
}

#[test]
fn counts_totals_and_positions() {
    let amount = functoid(120, [node("Line/Qty"), node("Line/Price")]);
    let links = [
        ("Count", functoid(322, [node("Line")])),
        ("Sum", functoid(324, [node("Line/Price")])),
        ("Due", functoid(324, [amount])),
        ("Second", functoid(323, [node("Line/Sku"), constant("2")])),
        ("Row/N", functoid(474, [node("Line")])),
        ("Row/Tags", functoid(328, [node("Line/Tag"), constant("1")])),
    ];
    let rows = "<Row><N>1</N><Tags>xy</Tags></Row><Row><N>2</N><Tags/></Row>";
    let (target, totals) = (
        "Out{Count Sum Due Second Row*{N Tags}}",
        "<Count>2</Count><Sum>3.3</Sum><Due>2.2</Due><Second>b</Second>",
    );
    check(target, &links, LINES, &format!("{totals}{rows}"));
    check(target, &links, "", "<Count>0</Count><Sum/><Due/><Second/>");
}

#[test]
fn a_table_gives_a_record_for_each_row_that_its_gate_lets_through() {
    let rows = r#"<TableLoopingData Gated="Yes"><Row><Column Value="2"/><Column Value="3"/></Row><Row><Column Value="4"/><Column Value="5"/></Row></TableLoopingData>"#;
    let inputs =
        [node("Id"), constant("2"), node("Id"), constant("id"), node("Note"), constant("note")];
    let table = From::Functoid(703, inputs.into(), rows.into());
    let column = |number| functoid(704, [table.clone(), constant(number)]);
    let links = [("Pair", table.clone()), ("Pair/Name", column("2")), ("Pair/Value", column("1"))];
    check("Out{Pair*{Name Value}}", &links, LINES, "<Pair><Name>id</Name><Value>7</Value></Pair>");
}

#[test]
fn mass_copy_and_inline_xslt() {
    const IN_SCOPE: &str =
        r#"xmlns:n="urn:In" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance""#;
    let template = r#"<xsl:template name="Twice"><xsl:param name="it"/><B><xsl:value-of select="userCSharp:Double($it)"/></B></xsl:template>"#;
    let links = [
        ("Copy", functoid(802, [node("Fee")])),
        ("A", script("Xslt", r#"<A><xsl:value-of select="count(/s0:In/Line)"/></A>"#, [])),
        ("B", script("XsltCallTemplate", template, [node("Id")])),
        (
            "C",
            script(
                "CSharp",
                "public string Double(string it) { return it + it; }",
                [constant("c")],
            ),
        ),
    ];
    check(
        "Out{Copy*{Name} A B C}",
        &links,
        LINES,
        &format!("<Copy><Name {IN_SCOPE}>post</Name></Copy><A>2</A><B>77</B><C>cc</C>"),
    );
}

#[test]
fn standard_functoids_give_biztalks_results() {
    let cases: [(u32, &[&str], &str); 27] = [
        (101, &["abcb", "b"], "2"),
        (101, &["abc", ""], "0"),
        (102, &["abc", "9"], "abc"),
        (102, &["abc", "x"], ""),
        (104, &["abc", "2"], "bc"),
        (106, &["abcd", "2", "3"], "bc"),
        (106, &["abcd", "0", "3"], ""),
        (109, &[" a "], " a"),
        (110, &["straße"], "STRAßE"),
        (112, &["-1.5"], "-2"),
        (113, &["9", "10"], "10"),
        (115, &["7", "4"], "3"),
        (116, &["2.5"], "2"),
        (116, &["2.675", "2"], "2.68"),
        (118, &["0.1", "0.2"], "0.3"),
        (118, &["1,000", "1e3"], "2000"),
        (118, &["1", ""], ""),
        (119, &["100.1", "100"], "0.0999999999999943"),
        (120, &["1e10", "1e5"], "1E+15"),
        (121, &["1", "3"], "0.333333333333333"),
        (121, &["1", "0"], ""),
        (122, &["2/28/2030", "1"], "2030-03-01"),
        (122, &["20300228", "1"], ""),
        (126, &["A"], "65"),
        (127, &["65"], "A"),
        (128, &["-20"], "FFFFFFEC"),
        (138, &["2", "10"], "1024"),
    ];
    let names = Vec::from_iter((0..cases.len()).map(|it| format!("F{it}")));
    let link = |(fid, inputs, _): &(u32, &[&str], &str)| {
        functoid(
            107,
            [
                From::Functoid(*fid, inputs.iter().map(|it| constant(it)).collect(), String::new()),
                constant(";"),
            ],
        )
    };
    let links = Vec::from_iter(names.iter().map(|it| &**it).zip(cases.iter().map(link)));
    let expected = String::from_iter(
        names.iter().zip(&cases).map(|(name, case)| format!("<{name}>{};</{name}>", case.2)),
    );
    check(&format!("Out{{{}}}", names.join(" ")), &links, "", &expected);
}

#[test]
fn a_custom_stylesheets_script_becomes_a_function() {
    let stylesheet = r#"<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:my="urn:my"
        xmlns:msxsl="urn:schemas-microsoft-com:xslt" exclude-result-prefixes="my msxsl"><xsl:output omit-xml-declaration="yes"/>
      <xsl:template match="/*"><ns0:Out xmlns:ns0="urn:Out"><Id n="{my:Pad(Id, 3)}"/></ns0:Out></xsl:template>
      <msxsl:script language="C#" implements-prefix="my">public string Pad(string s, int n) { return s.PadLeft(n, '0'); }</msxsl:script>
    </xsl:stylesheet>"#;
    let btm =
        map("In", "Out", &[]).replace("<Pages>", r#"<CustomXSLT XsltPath=".\M.xslt"/><Pages>"#);
    let files = [
        ("In.xsd", schema(ORDER)),
        ("Out.xsd", schema("Out{Id}")),
        ("M.btm", btm),
        ("M.xslt", stylesheet.into()),
    ];
    assert_eq!(Imported::of(&files).all_native().maps(LINES), r#"<Id n="007"/>"#);
}

#[test]
fn what_has_no_translation_stops_the_map_and_tells_no_password() {
    let lookup = functoid(
        524,
        [node("Id"), constant("Server=db;Password=hunter2"), constant("T"), constant("Id")],
    );
    let shop = imported(
        ORDER,
        "Out{Id Name}",
        &[("Id", node("Id")), ("Name", functoid(574, [lookup, constant("Name")]))],
    );
    assert_eq!(shop.artifact("map", "M")["result"], "manual");
    assert_holds(&shop.read("REPORT.md"), "| map M | M.btm:");
    assert!(!shop.read("maps/M.xsl").contains("hunter2"));
    shop.sandbox.write("in.xml", "<In xmlns='urn:In'/>");
    assert_holds(
        &shop.sandbox.fermata("map out/Shop M in.xml").exits(1).stderr,
        "not imported: Name: a functoid looks",
    );
}

#[test]
fn where_paths_part_the_first_fields_has_the_loop() {
    let links = [("Item/Sku", node("Line/Sku")), ("Item/Fee", node("Fee/Name"))];
    let expected =
        "<Item><Sku>a</Sku><Fee>post</Fee></Item><Item><Sku>b</Sku><Fee>post</Fee></Item>";
    check("Out{Item*{Sku Fee}}", &links, LINES, expected);
}

#[test]
fn a_source_field_that_repeats_repeats_its_record_and_not_the_root() {
    let links = [("First", node("Tag")), ("Each/Tag", node("Tag"))];
    let shop = imported("In{Tag*}", "Out{First Each*{Tag}}", &links).all_native();
    let expected = "<First>a</First><Each><Tag>a</Tag></Each><Each><Tag>b</Tag></Each>";
    assert_eq!(shop.maps("<Tag>a</Tag><Tag>b</Tag>"), expected);
}

#[test]
fn a_record_is_written_once_whatever_its_own_links_give() {
    let id = || ("To/Id", node("Id"));
    let never = functoid(376, [functoid(315, [constant("1"), constant("2")])]);
    let content = "<Id>7</Id><Ship><City>Oslo</City></Ship>";
    check("Out{To{Id}}", &[id(), ("To", node("Note"))], content, "<To><Id>7</Id></To>");
    check("Out{To{Id}}", &[id(), ("To", never)], content, "<To><Id>7</Id></To>");
    let twice = [id(), ("To", node("Id")), ("To", node("Note"))];
    check("Out{To{Id}}", &twice, "<Id>7</Id><Note>a</Note>", "<To><Id>7</Id>7a</To>");
}

#[test]
fn xslt_sorts_as_a_dictionary_does() {
    let sorted = r#"<A><xsl:for-each select="Line"><xsl:sort select="Sku"/><xsl:value-of select="Sku"/></xsl:for-each></A>"#;
    let lines = "<Line><Sku>B</Sku></Line><Line><Sku>a</Sku></Line>";
    check("Out{A}", &[("A", script("Xslt", sorted, []))], lines, "<A>aB</A>");
}
