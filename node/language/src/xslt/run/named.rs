//! Calls one of the application's `functions` from a stylesheet.

use super::variables::single;
use super::{Call, Value, fail};
use crate::Value as Given;
use crate::document::xpath::{Number, Outcome};
use crate::expression::NamedFunction;

pub(super) fn call<'a>(call: &mut Call<'a, '_>, function: &NamedFunction) -> Outcome<Value<'a>> {
    let arguments = (0..call.arguments.len()).map(|index| argument(call, index));
    let arguments = arguments.collect::<Outcome<Vec<_>>>()?;
    match function.call(&arguments, call.environment.library.limits())? {
        Given::Null => Ok(Value::Text("".into())),
        // As a float, an amount would lose its places.
        Given::Decimal(decimal) => Ok(Value::Text(decimal.as_str().to_owned().into())),
        other @ (Given::List(_) | Given::Map(_)) => fail(format!(
            "a function gives a stylesheet a single value, not a {}",
            other.type_name()
        )),
        other => single(&other),
    }
}

/// Text converts as that of XML does. Several nodes are a list of their texts, and none is null.
fn argument(call: &mut Call<'_, '_>, index: usize) -> Outcome<Given> {
    let object = call.object(index)?;
    let texts = call.texts_of(&object)?;
    Ok(match (&object, &texts[..]) {
        (Value::Bool(bool), _) => (*bool).into(),
        (Value::Number(number), _) => Given::text(&*number.to_text()).to_number()?,
        (Value::Nodes(_), []) => Given::Null,
        (Value::Nodes(_), [only]) => Given::text(only.trim_ascii()),
        (_, [only]) => Given::text(&**only),
        (_, several) => {
            Given::List(several.iter().map(|it| Given::text(it.trim_ascii())).collect())
        }
    })
}
