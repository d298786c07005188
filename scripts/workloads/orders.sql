-- For the packaged sqlite3: fills two tables, indexes one, and joins them.
create table customers(id integer primary key, name text);
create table orders(customer integer, item text, price real);
insert into customers select value, 'customer ' || value from generate_series(0, 9999);
insert into orders select value * 31 % 10000, printf('item %d', value * 977 % 5003), value % 997 / 10.0
    from generate_series(1, 500000);
create index orders_by_item on orders(item);
select name, round(sum(price)) as spent from orders join customers on id = customer
    where item like '%7%' group by name order by spent desc, name limit 3;
