//! A send port's statement, and the values that a message gives its parameters.

use fermata_language::{Limits, Name, Renderer, Template, Value};

use super::cell::Cell;
use super::statement::Statement;

#[derive(Debug)]
pub(super) struct Call {
    pub(super) statement: Statement,
    /// For each of the statement's `names`. An output may have none.
    pub(super) parameters: Vec<Option<Template>>,
    pub(super) for_each: Option<Template>,
}

impl Call {
    /// For each run of the statement, the values of its `names`.
    pub(super) fn values(&self, renderer: &Renderer<'_, '_>) -> Result<Vec<Vec<Value>>, String> {
        let items = match &self.for_each {
            Some(list) => {
                renderer.value(list).and_then(|it| it.items().map_err(|it| it.to_string()))
            }
            None => Ok([Value::Null].into_iter().collect()),
        };
        let items = items.map_err(|why| format!("cannot make `for_each`: {why}"))?;
        let values = |(index, item)| {
            let value = |(name, template): (_, &Option<Template>)| {
                let value =
                    template.as_ref().map_or(Ok(Value::Null), |it| renderer.value_for(item, it));
                value.map_err(|why| self.cannot(name, index, why))
            };
            self.statement.names.iter().zip(&self.parameters).map(value).collect()
        };
        items.iter().enumerate().map(values).collect()
    }

    pub(super) fn cells(
        &self,
        renderer: &Renderer<'_, '_>,
        limits: &Limits,
    ) -> Result<Vec<Vec<Cell>>, String> {
        let cells = |(index, values): (usize, Vec<Value>)| {
            let cell = |(name, value)| {
                Cell::of(&value, limits).map_err(|why| self.cannot(name, index, why))
            };
            self.statement.names.iter().zip(values).map(cell).collect()
        };
        self.values(renderer)?.into_iter().enumerate().map(cells).collect()
    }

    fn cannot(&self, name: &Name, index: usize, why: String) -> String {
        let item = self.for_each.as_ref().map(|_| format!(" of item {index}")).unwrap_or_default();
        format!("cannot make the parameter {name}{item}: {why}")
    }
}
