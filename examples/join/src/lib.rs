//! Joins orders to their customers in the reducer.

use mrhost_sdk::{Context, Ignored, Mapper, Reducer, Result, Text, Values, export};
use serde_json::Value;

/// Keys the rows of both inputs by customer, and tags each with the input it came from.
#[derive(Default)]
struct ByCustomer;

impl Mapper for ByCustomer {
    type Input<'a> = (Ignored, Text<'a>);
    /// (customer, ("customer", name, country)) or (customer, ("order", id, amount))
    type Output<'a> = (&'a str, (&'a str, &'a str, &'a str));

    fn map(&mut self, (_, row): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let row: Value = serde_json::from_slice(&row)?;
        let cell = |name: &str| {
            row[name]
                .as_str()
                .ok_or_else(|| format!("no column {name:?}"))
        };
        let (customer, value) = match context.input_name().as_deref() {
            Some("customers") => (cell("id")?, ("customer", cell("name")?, cell("country")?)),
            Some("orders") => (cell("customer")?, ("order", cell("id")?, cell("amount")?)),
            _ => return Err("name the inputs `customers` and `orders` in a job file".into()),
        };
        context.write(customer, value);
        Ok(())
    }
}

/// Values come in the order of the inputs, so the customer is first and no order need be held.
#[derive(Default)]
struct Join;

impl Reducer for Join {
    type Input<'a> = (Text<'a>, (Text<'a>, &'a str, &'a str));
    /// (order, (name, country, amount))
    type Output<'a> = (&'a str, (&'a str, &'a str, &'a str));

    fn reduce(
        &mut self,
        id: Text,
        mut rows: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        let mut customer = None;
        while let Some((tag, first, second)) = rows.next() {
            match (tag.as_bytes(), &customer) {
                (b"customer", None) => customer = Some((first.to_owned(), second.to_owned())),
                (b"customer", Some(_)) => return Err(format!("two customers have id {id}").into()),
                (_, Some((name, country))) => context.write(first, (name, country, second)),
                (_, None) => context.increment("join", "orders without a customer", 1),
            }
        }
        Ok(())
    }
}

export!(
    mapper: ByCustomer,
    reducer: Join,
    output_schema: "order:text,name:text,country:text,amount:text",
);

#[cfg(test)]
mod tests {
    use super::*;

    const ADA: &str = r#"{"id": "1", "name": "Ada", "country": "UK"}"#;
    const ORDERS: &str = r#"{"id": "10", "customer": "1", "amount": "2.50"}
{"id": "11", "customer": "2", "amount": "1.00"}
{"id": "12", "customer": "1", "amount": "7.00"}"#;

    fn join(customers: &str) -> Result<mrhost_sdk::testing::Output> {
        let job = test_job().input_name("customers").text("c", customers);
        job.input_name("orders").text("o", ORDERS).run()
    }

    #[test]
    fn joins_orders_and_counts_those_left_over() -> Result<()> {
        let output = join(ADA)?;
        assert_eq!(output.text(), "10\tAda\tUK\t2.50\n12\tAda\tUK\t7.00\n");
        assert_eq!(output.counter("join", "orders without a customer"), 1);
        Ok(())
    }

    #[test]
    fn refuses_a_repeated_customer() {
        let error = join(&format!("{ADA}\n{ADA}")).unwrap_err();
        assert!(error.to_string().ends_with("two customers have id 1"));
    }
}
