echo '127.0.0.1 node.example' >hosts
mount --bind hosts /etc/hosts
new=(openssl req -x509 -newkey rsa:2048 -nodes -days 2)
"${new[@]}" -subj /CN=authority -keyout ca.key -out ca.crt
"${new[@]}" -subj /CN=node -keyout node.key -out node.crt -CA ca.crt -CAkey ca.key \
  -addext subjectAltName=DNS:node.example -addext basicConstraints=CA:FALSE
cp block-1.yml tokens.yaml
TOKEN=$(sed -n 's/^alice: { token: \([^,]*\),.*/\1/p' tokens.yaml)

block 1 >output
grep running output
grep fermata_disk_low output
