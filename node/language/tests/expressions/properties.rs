//! Seeded property tests: nothing panics, and decimals agree with integer arithmetic.

use fermata_language::{
    Bindings, Decimal, Expression, Limits, Template, Value, format_duration, parse_duration,
};
use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::{Sample, evaluate};

/// The edges of every type, with spaces between them.
const ATOMS: &str = r"null true 0 1 -1 2 9223372036854775807 -9223372036854775808 0.0 -2.50 1e400
    1e-999 1e4611686018427387904 '' 'å' 'aåb' '%s' '%.3e' '%255Y%f' '%s%z' '(a)|' '\\1' '1h' '-7304484d'
    'Europe/Oslo' '2025-01-31' b'\xff' [] [1,'a'] [2.5,1] [[1],[]] {} {'a':1} m x x.Line x.ID x.Nope
    x.Line['@n'] j j.odd now() timestamp('9999-12-30T00:00:00Z') timestamp(-377705023201)
    duration('7304484d') duration('-1ns')";

const FUNCTIONS: &str =
    "size first last slice flatten reverse range distinct sort keys values merge
    without type dyn bool int decimal string bytes base64.encode base64.decode format sum min max
    round floor ceil trunc abs sign matches regex.extract regex.extractAll regex.replace contains
    startsWith endsWith charAt indexOf lastIndexOf substring lower upper trim quote padLeft padRight
    replace split join timestamp duration getFullYear getMonth getDayOfYear getDayOfWeek getDays
    getHours getMilliseconds addDays addMonths addYears startOfDay";

const OPERATORS: &str = "+ - * / % == != < >= in && ||";

const FRAGMENTS: &str = r#"${ $${ } { ( ) [ ] . , : ? ! - + && in has map all size x a 1 0x 1e . ' "
    ''' r b \ \u \x 7 å ` // @"#;

fn word(words: &'static str) -> impl Strategy<Value = &'static str> {
    select(words.split_whitespace().collect::<Vec<_>>())
}

fn expression() -> impl Strategy<Value = String> {
    word(ATOMS).prop_map(String::from).prop_recursive(2, 8, 3, |inner| {
        let arguments = prop::collection::vec(inner.clone(), 1..=3);
        let pair = || (inner.clone(), inner.clone());
        prop_oneof![
            6 => (word(FUNCTIONS), arguments).prop_map(|(f, all)| format!("{f}({})", all.join(","))),
            3 => (pair(), word(OPERATORS)).prop_map(|((a, b), op)| format!("({a} {op} {b})")),
            1 => pair().prop_map(|(a, b)| format!("-({a})[{b}]")),
            1 => (pair(), word("map filter all sortBy"))
                .prop_map(|((a, b), name)| format!("({a}).{name}(j, {b})")),
        ]
    })
}

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Whatever comes of it can be shown.
fn exercise(text: &str) -> Result<(), TestCaseError> {
    thread_local!(static SAMPLE: Sample = Sample::new());
    let limits = Limits { expression_cost: 100_000, ..Limits::default() };
    let expression = Expression::parse(text, &limits).map(Template::Expression);
    for parsed in [expression, Template::parse(text, &limits)] {
        match parsed {
            Ok(template) => {
                prop_assert!(
                    template.reads().into_iter().all(|read| text.get(read.range).is_some())
                );
                match SAMPLE.with(|sample| template.evaluate(sample, &limits)) {
                    Ok(value) => prop_assert!(value.preview(50).chars().count() <= 51),
                    Err(error) => prop_assert!(error.to_string().len() < 2000),
                }
            }
            Err(errors) => {
                prop_assert!(!errors.is_empty());
                prop_assert!(errors.into_iter().all(|error| text.get(error.range).is_some()));
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(10_000))]

    #[test]
    fn no_text_panics(fragments in prop::collection::vec(word(FRAGMENTS), 0..8)) {
        exercise(&fragments.concat())?;
    }

    #[test]
    fn no_operand_panics(text in expression()) {
        exercise(&text)?;
    }
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn decimals_agree_with_integers(a: i64, b: i64, shift in 0..63, places in 0..20) {
        let (a, b) = (i128::from(a), i128::from(b >> shift));
        let decimal = |int: i128, places| format!("{int}e-{places}").parse::<Decimal>().unwrap();
        let scope = [("a", decimal(a, places).into()), ("b", decimal(b, places).into())];
        let result = |text| evaluate(text, &Bindings(&scope)).unwrap();
        prop_assert_eq!(result("a + b").to_decimal()?, decimal(a + b, places));
        prop_assert_eq!(result("a - b").to_decimal()?, decimal(a - b, places));
        prop_assert_eq!(result("a * b").to_decimal()?, decimal(a * b, 2 * places));
        prop_assert_eq!(result("a < b"), Value::Bool(a < b));
        if b != 0 {
            prop_assert_eq!(result("a % b").to_decimal()?, decimal(a % b, places));
            prop_assert_eq!(result("a * b / b").to_decimal()?, decimal(a, places));
            prop_assert_eq!(result("trunc(a / b)").to_decimal()?, decimal(a / b, 0));
        }
    }

    #[test]
    fn a_duration_reads_back(seconds in -600_000_000_000..600_000_000_000_i64, shift in 0..40, nanos: i32) {
        let duration = SignedDuration::new(seconds >> shift, nanos);
        prop_assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
        prop_assert_eq!(parse_duration(&Value::from(duration).to_text()?), Ok(duration));
    }
}
