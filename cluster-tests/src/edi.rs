//! Makes X12, and reads what a node has sent.

/// A set of the kind 810, whose invoice has its own control `number`.
pub fn invoice(number: usize) -> String {
    format!("ST*810*{number:04}~BIG*20300101*{number}~SE*3*{number:04}~")
}

/// From ACME to US, in one group whose control number is 7.
pub fn interchange(control: usize, sets: &[String]) -> String {
    format!(
        "ISA*00*          *00*          *ZZ*ACME           *ZZ*US             *300101*0900*U*00401*{control:09}*0*P*:~\
         GS*IN*ACME*US*20300101*0900*7*X*004010~{}GE*{}*7~IEA*1*{control:09}~",
        sets.concat(),
        sets.len()
    )
}

/// The element at this position of each segment that has the tag.
pub fn elements(x12: &str, tag: &str, position: usize) -> Vec<String> {
    let segments = x12.split('~').map(|it| Vec::from_iter(it.trim().split('*')));
    segments.filter(|it| it[0] == tag).map(|it| it[position].into()).collect()
}

/// The same, as numbers.
pub fn numbers(x12: &str, tag: &str, position: usize) -> Vec<usize> {
    elements(x12, tag, position).iter().map(|it| it.parse().unwrap()).collect()
}
