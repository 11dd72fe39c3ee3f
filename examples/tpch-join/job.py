from mrhost import Job, Row


class Placed(Job):
    inputs = ["customer", "orders"]

    def map_customer(self, _, customer: Row):
        yield customer.c_custkey, customer.c_name

    def map_orders(self, _, order: Row):
        yield order.o_custkey, order.o_orderkey

    def reduce(self, _, names, orders):
        yield from ((order, name) for order in orders for name in names)

class Revenue(Job):
    inputs = ["placed", "lineitem"]

    def map_lineitem(self, _, item: Row):
        yield item.l_orderkey, item.l_extendedprice * (1 - item.l_discount)

    def reduce(self, order, names, prices):
        yield None, {"order": order, "customer": names[0], "revenue": sum(prices)}

steps = [Placed, Revenue]
