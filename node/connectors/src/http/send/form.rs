//! Bodies in `application/x-www-form-urlencoded`.

use fermata_language::Value;
use url::form_urlencoded::Serializer;

pub(super) const MEDIA_TYPE: &str = "application/x-www-form-urlencoded";

/// A list repeats its name, and null leaves a field out. What is nested is named `a[b]` and
/// `a[0][b]`, as Stripe, Rails and PHP read it.
pub(super) fn encode(fields: &Value) -> Result<String, String> {
    let Value::Map(fields) = fields else {
        return Err(format!("a form is made of a map, and this is {}", fields.type_name()));
    };
    let mut form = Serializer::new(String::new());
    fields.iter().try_for_each(|(name, value)| append(&mut form, name, value))?;
    Ok(form.finish())
}

fn append(form: &mut Serializer<'_, String>, name: &str, value: &Value) -> Result<(), String> {
    let unfit = |error| format!("cannot make the form's field {name}: {error}");
    match value {
        Value::Null => {}
        Value::Map(map) => {
            map.iter().try_for_each(|(key, it)| append(form, &format!("{name}[{key}]"), it))?
        }
        Value::List(list) => {
            for (index, item) in list.iter().enumerate() {
                match item {
                    Value::Map(_) | Value::List(_) => {
                        append(form, &format!("{name}[{index}]"), item)?
                    }
                    _ => append(form, name, item)?,
                }
            }
        }
        Value::Nodes(_) => append(form, name, &value.single().map_err(unfit)?)?,
        _ => _ = form.append_pair(name, &value.to_text().map_err(unfit)?),
    }
    Ok(())
}
