//! Joins orders to their customers in the reducer.

use mrhost_sdk::{Context, Ignored, Join, LastSide, Mapper, Result, Row, Text, export};

#[derive(Row)]
struct Customer<'a> {
    id: Text<'a>,
    name: Text<'a>,
    country: Text<'a>,
}

#[derive(Row)]
struct Order<'a> {
    id: Text<'a>,
    customer: Text<'a>,
    amount: Text<'a>,
}

#[derive(Default)]
struct Customers;

impl Mapper for Customers {
    type Input<'a> = (Ignored, Customer<'a>);
    type Output<'a> = (Text<'a>, Customer<'a>);

    fn map(&mut self, (_, customer): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        context.write(customer.id, customer);
        Ok(())
    }
}

#[derive(Default)]
struct Orders;

impl Mapper for Orders {
    type Input<'a> = (Ignored, Order<'a>);
    type Output<'a> = (Text<'a>, Order<'a>);

    fn map(&mut self, (_, order): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        context.write(order.customer, order);
        Ok(())
    }
}

#[derive(Default)]
struct ByCustomer;

impl Join for ByCustomer {
    type Input<'a> = (Text<'a>, Order<'a>);
    type Lists<'a> = Vec<Customer<'a>>;
    /// (order, (name, country, amount))
    type Output<'a> = (Text<'a>, (Text<'a>, Text<'a>, Text<'a>));

    fn reduce(
        &mut self,
        id: Text,
        customers: Vec<Customer>,
        mut orders: LastSide<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        while let Some(order) = orders.next() {
            match &customers[..] {
                [] => context.increment("join", "orders without a customer", 1),
                [only] => context.write(order.id, (only.name, only.country, order.amount)),
                _ => return Err(format!("two customers have id {id}").into()),
            }
        }
        Ok(())
    }
}

export!(
    inputs: { customers: Customers, orders: Orders },
    join: ByCustomer,
    output_schema: "order:text,name:text,country:text,amount:text",
);

#[test]
fn joins_orders_and_counts_those_left_over() -> Result<()> {
    let job = test_job().input_name("customers");
    let job = job.records(
        "customers",
        [(
            0,
            Customer {
                id: "1".into(),
                name: "Ada".into(),
                country: "UK".into(),
            },
        )],
    );
    let orders = [["10", "1", "2.50"], ["11", "2", "1.00"]].map(|fields| {
        let [id, customer, amount] = fields.map(Text::new);
        (
            0,
            Order {
                id,
                customer,
                amount,
            },
        )
    });
    let output = job.input_name("orders").records("orders", orders).run()?;
    assert_eq!(output.text(), "10\tAda\tUK\t2.50\n");
    assert_eq!(output.counter("join", "orders without a customer"), 1);
    Ok(())
}
