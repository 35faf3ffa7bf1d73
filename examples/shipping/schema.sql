CREATE TABLE customers (id int PRIMARY KEY, name text, address text, email text);
CREATE TABLE orders (id bigint PRIMARY KEY, customer int, total numeric(12, 2), taken boolean DEFAULT false);
CREATE INDEX ON orders (id) WHERE NOT taken;
CREATE TABLE shipments (order_id bigint, total numeric(12, 2));

INSERT INTO customers VALUES (7, 'Ann Lee', '1 High Street', 'ann@example.com');
INSERT INTO orders VALUES (4711, 7, 19.90);
