block 1

block 2
fermata apps --server 127.0.0.1:7704 | grep invoices
kill $! && wait $!

block 3
fermata status | grep n4
