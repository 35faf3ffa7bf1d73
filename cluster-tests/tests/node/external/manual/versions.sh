fermata node
fermata deploy "$scenes/shop.yaml"
echo '{"id": 1}' | fermata publish shop/orders -
echo '{"id": 2, "quantity": 2}' | fermata publish shop/orders -
prints suspended fermata instances
prints waiting fermata instances

mkdir shop
sed 's/order.body.quantity \* 25/99/' "$scenes/shop.yaml" >shop/app.yaml
block 1
prints 99 grep -rsh total bills
[[ $(fermata instances --json | jq -c .version | xargs) == '2 2' ]]
