//! Inline C# and Visual Basic. The expected values are the .NET Framework's, in en-US.

use super::files::{constant, node, script};
use super::maps::imported;
use crate::sandbox::{Exits, assert_holds};

/// Each case is the body of a method of the string `s`, a value of that, and the result.
#[track_caller]
fn check(language: &str, cases: &[(&str, &str, &str)]) {
    let names = Vec::from_iter((0..cases.len()).map(|it| format!("F{it}")));
    let link = |(name, (body, value, _)): (&String, &(&str, &str, &str))| {
        let code = match language {
            "CSharp" => format!("public string {name}(string s) {{ {body} }}"),
            _ => {
                format!("Public Function {name}(ByVal s As String) As String\n{body}\nEnd Function")
            }
        };
        script(language, &code, [constant(value)])
    };
    let links = Vec::from_iter(names.iter().map(|it| &**it).zip(names.iter().zip(cases).map(link)));
    let result =
        imported("In{Id}", &format!("Out{{{}}}", names.join(" ")), &links).all_native().maps("");
    for (name, (body, _, expected)) in names.iter().zip(cases) {
        assert!(
            result.contains(&format!("<{name}>{expected}</{name}>")),
            "{name}: {body} in {result}"
        );
    }
}

#[test]
fn strings() {
    check(
        "CSharp",
        &[
            ("return s + s;", "1", "11"),
            ("return s.Substring(1, 2) + s.Length + s.IndexOf('c') + s[0];", "abcd", "bc42a"),
            (
                "return s.TrimStart('0').PadRight(4, '*').Insert(1, \"-\").Remove(4);",
                "0012",
                "1-2*",
            ),
            ("string[] parts = s.Split(',', ';'); return parts[2] + parts.Length;", "a,b;c", "c3"),
            ("return String.Format(\"{0,3}|{1:000}|{{}}\", s, 7);", "a", "  a|007|{}"),
            ("return string.Compare(s, \"ABC\", true) == 0 ? \"same\" : \"other\";", "abc", "same"),
            (
                "var b = new System.Text.StringBuilder(); b.Append(s).Append(true); return b.ToString();",
                "x",
                "xTrue",
            ),
            ("return Regex.Replace(s, @\"(\\d+)-(\\w)\", \"$2$1\");", "12-é", "é12"),
            ("string t = null; if (s == \"a\") t = s; return \"[\" + t + \"]\";", "b", "[]"),
        ],
    );
}

#[test]
fn branches() {
    let switch = "int n = 0; string t; switch (s) { case \"a\": case \"b\": t = \"early\"; n++; break; default: t = \"late\"; break; } return t + n;";
    let swap = "string a = \"1\", b = \"2\"; if (s != \"\") { string c = a; a = b; b = c; } a += \"!\"; return a + b;";
    check(
        "CSharp",
        &[(switch, "b", "early1"), (switch, "z", "late0"), (swap, "x", "2!1"), (swap, "", "1!2")],
    );
}

#[test]
fn numbers() {
    let tolerant =
        "int n; if (!int.TryParse(s, out n)) return \"none\"; return (n / 2).ToString();";
    check(
        "CSharp",
        &[
            (tolerant, " -7 ", "-3"),
            (tolerant, "7.0", "none"),
            ("return (Convert.ToDouble(s) + 0.2).ToString();", "0.1", "0.3"),
            ("return (double.Parse(s) - 100).ToString();", "100.1", "0.0999999999999943"),
            ("return Math.Round(Convert.ToDouble(s), 2).ToString();", "1.005", "1"),
            ("return Math.Round(Convert.ToDecimal(s), 2).ToString();", "1.015", "1.02"),
            (
                "return Math.Round(decimal.Parse(s), 2, MidpointRounding.AwayFromZero).ToString();",
                "1.005",
                "1.01",
            ),
            ("return (decimal.Parse(s) / 3).ToString();", "1", "0.3333333333333333333333333333"),
            ("return (Convert.ToDecimal(s) * 2).ToString();", "1,000.50", "2001.00"),
            (
                "return Convert.ToInt32(Convert.ToDouble(s)) + \"/\" + (int)Convert.ToDouble(s);",
                "3.5",
                "4/3",
            ),
            (
                "return Convert.ToDouble(s).ToString(\"#,##0.00;(#,##0.00)\");",
                "-1234.565",
                "(1,234.57)",
            ),
            (
                "return decimal.Parse(s).ToString(\"N1\") + decimal.Parse(s).ToString(\" 0.#%\");",
                "1234.55",
                "1,234.6 123455%",
            ),
        ],
    );
}

#[test]
fn dates() {
    check(
        "CSharp",
        &[
            (
                "return Convert.ToDateTime(s).ToString();",
                "2030-03-04T15:06:07",
                "3/4/2030 3:06:07 PM",
            ),
            (
                "return DateTime.Parse(s).ToString(System.Globalization.CultureInfo.InvariantCulture);",
                "2030-03-04T15:06:07",
                "03/04/2030 15:06:07",
            ),
            (
                "return DateTime.Parse(s).AddMonths(1).ToString(\"dd MMM yy\");",
                "January 31, 2030",
                "28 Feb 30",
            ),
            (
                "return DateTime.ParseExact(s, \"ddMMyy\", null).ToString(\"yyyy-MM-dd\");",
                "010230",
                "1930-02-01",
            ),
            (
                "return (DateTime.Parse(s) - new DateTime(2030, 1, 1)).Days.ToString();",
                "2/1/2030 11:00",
                "31",
            ),
            (
                "DateTime d; return DateTime.TryParse(s, out d) ? d.Year.ToString() : \"no\";",
                "13/1/2030",
                "no",
            ),
        ],
    );
}

#[test]
fn visual_basic() {
    let branches = "Dim t As String\nIf Len(s) > 3 Then\nt = Mid(s, 2, 9)\nElseIf s = \"\" Then\nt = \"none\"\nElse\nt = UCase(s)\nEnd If\nReturn t & 1 / 2";
    check(
        "VbNet",
        &[(branches, "abcd", "bcd0.5"), (branches, "", "none0.5"), (branches, "ab", "AB0.5")],
    );
}

#[test]
fn a_counter_goes_on_in_the_order_of_the_target() {
    let next = script("CSharp", "int n = 10; public int Next() { return n++; }", []);
    let last = script("CSharp", "public string Last() { return \"#\" + n; }", []);
    let links = [("Row/N", next), ("Row/Sku", node("Line/Sku")), ("End", last)];
    let shop = imported("In{Line*{Sku}}", "Out{Row*{N Sku} End}", &links).all_native();
    let expected = "<Row><N>10</N><Sku/></Row><Row><N>11</N><Sku/></Row><End>#12</End>";
    assert_eq!(shop.maps("<Line/><Line/>"), expected);
}

#[test]
fn an_exception_fails_the_map() {
    let code =
        script("CSharp", "public int Parse(string s) { return int.Parse(s); }", [node("Id")]);
    let shop = imported("In{Id}", "Out{N}", &[("N", code)]).all_native();
    shop.sandbox.write("in.xml", "<n:In xmlns:n='urn:In'><Id>1.5</Id></n:In>");
    assert_holds(
        &shop.sandbox.fermata("map out/Shop M in.xml").exits(1).stderr,
        "\"1.5\" is not a valid Int32",
    );
}

#[test]
fn other_code_goes_to_the_worker_as_it_is() {
    let code = "public string Twice(string s) { for (int i = 0; i < 1; i++) s += s; return s; }";
    let shop = imported("In{Id}", "Out{N}", &[("N", script("CSharp", code, [node("Id")]))]);
    assert_eq!(shop.artifact("map", "M")["result"], "worker");
    assert_holds(&shop.read("worker/Maps/MScript.cs"), code);
    assert_holds(&shop.read("maps.yaml"), "worker: dotnet");
}
