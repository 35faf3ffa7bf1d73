use tokio::net::TcpSocket;

use crate::sandbox::{Exits, Sandbox, assert_holds};

#[test]
fn wrong_usage_has_status_2_and_says_what_to_write() {
    let sandbox = Sandbox::new();
    for (arguments, hint) in [
        ("", "Usage:"),
        ("instnces", "instances"),
        ("check", "<APP>"),
        ("check app --set window", "NAME=VALUE"),
        ("publish invoices a.xml", "invoices/inbox"),
        ("publish invoices/inbox", "<FILE>"),
        ("instances --state asleep", "suspended"),
        ("resume", "<ID>"),
        ("status --server nowhere", "HOST:PORT"),
        ("node --log xml", "json"),
    ] {
        let done = sandbox.fermata(arguments).exits(2);
        assert_holds(&done.stderr, hint);
        assert_eq!(done.stdout, "");
    }
}

#[test]
fn a_client_command_says_that_no_node_is_running() {
    // Bound and not listening, so that nothing else can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let done = Sandbox::new().fermata("status").env("FERMATA_SERVER", &address).exits(1);
    let expected = format!("cannot reach a node at {address}; is `fermata node` running?");
    assert_holds(&done.stderr, &expected);
}
