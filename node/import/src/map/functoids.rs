//! The standard functoids that are functions of their inputs, as XPath.

use crate::xpath;

pub(super) const SCRIPTING: u32 = 260;
pub(super) const RECORD_COUNT: u32 = 322;
pub(super) const INDEX: u32 = 323;
pub(super) const CUMULATIVE: std::ops::RangeInclusive<u32> = 324..=328;
pub(super) const CUMULATIVE_CONCATENATE: u32 = 328;
pub(super) const FLATTENING: u32 = 374;
pub(super) const VALUE_MAPPING: u32 = 375;
pub(super) const NIL_VALUE: u32 = 376;
pub(super) const LOOPING: u32 = 424;
pub(super) const ITERATION: u32 = 474;
pub(super) const DATABASE: [u32; 10] = [524, 574, 575, 5001, 5002, 5003, 5004, 5005, 5006, 5007];
pub(super) const EXISTENCE: u32 = 701;
pub(super) const TABLE_LOOPING: u32 = 703;
pub(super) const TABLE_EXTRACTOR: u32 = 704;
pub(super) const IS_NIL: u32 = 706;
pub(super) const ASSERT: u32 = 707;
pub(super) const MASS_COPY: u32 = 802;

/// The methods that BizTalk compiles functoids to, which XSLT may call.
pub(super) const METHODS: [(&str, u32); 40] = [
    ("StringFind", 101),
    ("StringLeft", 102),
    ("StringLowerCase", 103),
    ("StringRight", 104),
    ("StringSize", 105),
    ("StringSubstring", 106),
    ("StringConcat", 107),
    ("StringTrimLeft", 108),
    ("StringTrimRight", 109),
    ("StringUpperCase", 110),
    ("MathAbs", 111),
    ("MathInt", 112),
    ("MathMax", 113),
    ("MathMin", 114),
    ("MathMod", 115),
    ("MathRound", 116),
    ("MathSqrt", 117),
    ("MathAdd", 118),
    ("MathSubtract", 119),
    ("MathMultiply", 120),
    ("MathDivide", 121),
    ("DateAddDays", 122),
    ("DateCurrentDate", 123),
    ("DateCurrentTime", 124),
    ("DateCurrentDateTime", 125),
    ("ConvertAsc", 126),
    ("ConvertChr", 127),
    ("LogicalGt", 311),
    ("LogicalGte", 312),
    ("LogicalLt", 313),
    ("LogicalLte", 314),
    ("LogicalEq", 315),
    ("LogicalNe", 316),
    ("LogicalIsString", 317),
    ("LogicalIsDate", 318),
    ("LogicalIsNumeric", 319),
    ("LogicalOr", 320),
    ("LogicalAnd", 321),
    ("LogicalExistence", 701),
    ("LogicalNot", 705),
];

/// Linked to a node, such a functoid decides whether the node is written.
pub(super) fn is_logical(kind: u32) -> bool {
    matches!(kind, 311..=321 | EXISTENCE | 705 | IS_NIL)
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Sort {
    Constant(String),
    Text,
    Nodes,
    Number,
    Bool,
}

#[derive(Clone, Debug)]
pub(super) struct XPath {
    pub(super) text: String,
    pub(super) sort: Sort,
}

impl XPath {
    pub(super) fn new(text: impl Into<String>, sort: Sort) -> Self {
        Self { text: text.into(), sort }
    }

    pub(super) fn constant(text: &str) -> Self {
        Self::new(xpath::literal(text), Sort::Constant(text.into()))
    }

    pub(super) fn string(&self) -> String {
        match self.sort {
            Sort::Constant(_) | Sort::Text => self.text.clone(),
            _ => format!("string({})", self.text),
        }
    }

    pub(super) fn as_text(&self) -> Self {
        if let Sort::Constant(_) = self.sort {
            self.clone()
        } else {
            Self::new(self.string(), Sort::Text)
        }
    }

    /// A plain number that is written out.
    fn digits(&self) -> Option<&str> {
        let Sort::Constant(text) = &self.sort else { return None };
        let is_plain = text.trim().bytes().all(|it| it.is_ascii_digit() || it == b'.');
        (is_plain && text.trim().parse::<f64>().is_ok()).then(|| text.trim())
    }

    pub(super) fn number(&self) -> String {
        match (self.digits(), &self.sort) {
            (Some(digits), _) => digits.into(),
            (_, Sort::Number) => self.text.clone(),
            _ => format!("bt:number({})", self.text),
        }
    }

    /// As the logical functoids read it.
    fn truth(&self) -> String {
        match self.sort {
            Sort::Bool if self.text.contains(" or ") => format!("({})", self.text),
            Sort::Bool => self.text.clone(),
            _ => format!("bt:isTrue({})", self.text),
        }
    }

    /// As Value Mapping reads it.
    pub(super) fn is_true(&self) -> String {
        if self.sort == Sort::Bool {
            self.text.clone()
        } else {
            format!("{} = 'true'", self.string())
        }
    }
}

/// `None` if it is no such functoid, or has the wrong number of inputs.
pub(super) fn apply(kind: u32, inputs: &[XPath]) -> Option<XPath> {
    let all = |each: fn(&XPath) -> String, between: &str| {
        Vec::from_iter(inputs.iter().map(each)).join(between)
    };
    let call =
        |name: &str, sort| XPath::new(format!("{name}({})", all(|it| it.text.clone(), ", ")), sort);
    let text = |name| call(name, Sort::Text);
    let written = |number: String| XPath::new(format!("bt:text({number})"), Sort::Text);
    let math = |name: &str| written(format!("bt:math('{name}', {})", all(XPath::number, ", ")));
    let test = |text: String| XPath::new(text, Sort::Bool);
    Some(match (kind, inputs) {
        (101, [_, _]) => call("bt:find", Sort::Number),
        (102, [_, _]) => text("bt:left"),
        (103, [_]) => text("bt:lower"),
        (104, [_, _]) => text("bt:right"),
        (105, [_]) => call("string-length", Sort::Number),
        (106, [_, _, _]) => text("bt:extract"),
        (107, [only]) if matches!(only.sort, Sort::Constant(_)) => only.clone(),
        (107, [only]) => XPath::new(only.string(), Sort::Text),
        (107, [_, _, ..]) => text("concat"),
        (108, [_]) => text("bt:trimLeft"),
        (109, [_]) => text("bt:trimRight"),
        (110, [_]) => text("bt:upper"),
        (111, [_]) => math("Abs"),
        (112, [_]) => text("bt:integer"),
        (113 | 114, [_, ..]) => {
            let name = if kind == 113 { "Max" } else { "Min" };
            written(
                inputs
                    .iter()
                    .map(XPath::number)
                    .reduce(|a, b| format!("bt:math('{name}', {a}, {b})"))?,
            )
        }
        (115, [_, _]) => written(all(XPath::number, " mod ")),
        (116, [number]) => XPath::new(format!("bt:round({}, '0')", number.text), Sort::Text),
        (116, [_, _]) => text("bt:round"),
        (117, [_]) => math("Sqrt"),
        (118, [_, ..]) => written(all(XPath::number, " + ")),
        (119, [_, ..]) => written(all(XPath::number, " - ")),
        (120, [_, ..]) => written(all(XPath::number, " * ")),
        (121, [_, _]) => written(all(XPath::number, " div ")),
        (122, [_, _]) => text("bt:addDays"),
        (123, []) => XPath::new("bt:now('yyyy-MM-dd')", Sort::Text),
        (124, []) => XPath::new("bt:now('HH:mm:ss')", Sort::Text),
        (125, []) => XPath::new("bt:now('yyyy-MM-ddTHH:mm:ss')", Sort::Text),
        (126, [_]) => text("bt:code"),
        (127, [_]) => text("bt:character"),
        (128, [_]) => text("bt:hex"),
        (129, [_]) => text("bt:octal"),
        (130..=135, [_]) => math(["Atan", "Cos", "Sin", "Tan", "Exp", "Log"][kind as usize - 130]),
        (136, [power]) => written(format!("bt:math('Pow', 10, {})", power.number())),
        (137, [_]) => math("Log10"),
        (138, [_, _]) => math("Pow"),
        (139, [_, _]) => math("Log"),
        (311..=316, [left, right]) => {
            let operator = [">", ">=", "<", "<=", "=", "!="][kind as usize - 311];
            // Beside a word, nothing is compared as a number.
            let is_word = |it: &XPath| matches!(&it.sort, Sort::Constant(it) if !it.contains(|it: char| it.is_ascii_digit()));
            match kind >= 315 && (is_word(left) || is_word(right)) {
                true => test(format!("{} {operator} {}", left.string(), right.string())),
                false => test(format!("bt:compare({}, {}) {operator} 0", left.text, right.text)),
            }
        }
        (317, [value]) => test(format!("{} != ''", value.string())),
        (318, [_]) => call("bt:isDate", Sort::Bool),
        (319, [_]) => call("bt:isNumber", Sort::Bool),
        (320, [_, ..]) => test(all(XPath::truth, " or ")),
        (321, [_, ..]) => test(all(XPath::truth, " and ")),
        (EXISTENCE, [_]) => call("boolean", Sort::Bool),
        (705, [value]) => test(format!("not({})", value.truth())),
        _ => return None,
    })
}
