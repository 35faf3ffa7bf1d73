//! `sftp` and `ftp` ports, which are file ports on another machine: their options, and the checks of them.

mod append;
mod download;
mod files;
mod ftp;
mod receive;
mod send;
mod sftp;
mod sftp_packets;
mod site;
mod ssh;
mod ssh_keys;

use fermata_language::transport::{
    ATTEMPTS, Grammar, Key, Options, POLLING, RECEIVING, SENDING, Shape, Transport, required,
};
use fermata_language::{Guarantee, ReceiveEndpoint, SendEndpoint};

use self::receive::RemoteInbox;
use self::send::RemoteSink;
use self::site::Site;
use self::ssh::{SSH, Ssh};
use crate::file::options::{NAMING, Naming, TAKING, Taking};
use crate::net::{EVERY, LOGIN, Scheme, Security, Server, WITH_TLS, every};
use crate::{sink, source};

static SFTP: [Scheme; 1] = [Scheme { name: "sftp", port: 22, security: Security::Own }];
static FTP: [Scheme; 2] = [
    Scheme { name: "ftp", port: 21, security: Security::Negotiated },
    Scheme { name: "ftps", port: 990, security: Security::Tls },
];

const SFTP_URL: Key =
    required("url", Shape::Text, "the folder, such as sftp://shop@bank.example/out");
const FTP_URL: Key =
    required("url", Shape::Text, "the folder, such as ftp://shop@bank.example/out");

static SFTP_RECEIVE_KEYS: [Key; 3] = [
    required("receive", Shape::Choice(&["sftp"]), "takes each file in a folder of an SFTP server"),
    SFTP_URL,
    EVERY,
];
static FTP_RECEIVE_KEYS: [Key; 3] = [
    required("receive", Shape::Choice(&["ftp"]), "takes each file in a folder of an FTP server"),
    FTP_URL,
    EVERY,
];
static SFTP_SEND_KEYS: [Key; 2] = [
    required("send", Shape::Choice(&["sftp"]), "writes each message to a file on an SFTP server"),
    SFTP_URL,
];
static FTP_SEND_KEYS: [Key; 2] = [
    required("send", Shape::Choice(&["ftp"]), "writes each message to a file on an FTP server"),
    FTP_URL,
];

pub(crate) static SFTP_RECEIVE: Transport = Transport::Receive {
    grammar: Grammar {
        noun: "an sftp receive port",
        keys: &[&SFTP_RECEIVE_KEYS, &LOGIN, &SSH, &TAKING, &POLLING, &RECEIVING],
    },
    compile: |options| compile_receive(options, sftp_site),
};

pub(crate) static FTP_RECEIVE: Transport = Transport::Receive {
    grammar: Grammar {
        noun: "an ftp receive port",
        keys: &[&FTP_RECEIVE_KEYS, &LOGIN, &WITH_TLS, &TAKING, &POLLING, &RECEIVING],
    },
    compile: |options| compile_receive(options, ftp_site),
};

pub(crate) static SFTP_SEND: Transport = Transport::Send {
    grammar: Grammar {
        noun: "an sftp send port",
        keys: &[&SFTP_SEND_KEYS, &LOGIN, &SSH, &NAMING, &SENDING, &ATTEMPTS],
    },
    backup: Grammar {
        noun: "an sftp backup",
        keys: &[&SFTP_SEND_KEYS, &LOGIN, &SSH, &NAMING, &ATTEMPTS],
    },
    compile: |options| compile_send(options, sftp_site),
};

pub(crate) static FTP_SEND: Transport = Transport::Send {
    grammar: Grammar {
        noun: "an ftp send port",
        keys: &[&FTP_SEND_KEYS, &LOGIN, &WITH_TLS, &NAMING, &SENDING, &ATTEMPTS],
    },
    backup: Grammar {
        noun: "an ftp backup",
        keys: &[&FTP_SEND_KEYS, &LOGIN, &WITH_TLS, &NAMING, &ATTEMPTS],
    },
    compile: |options| compile_send(options, ftp_site),
};

type CompileSite = fn(&mut Options<'_, '_>) -> Option<Site>;

fn sftp_site(options: &mut Options<'_, '_>) -> Option<Site> {
    const EXAMPLE: &str = "sftp://shop@bank.example/out";
    let (server, ssh) = (Server::compile(options, &SFTP, EXAMPLE), Ssh::compile(options));
    let server = server?;
    server.expect_user(options, EXAMPLE);
    Some(Site { server, ssh: Some(ssh) })
}

fn ftp_site(options: &mut Options<'_, '_>) -> Option<Site> {
    Some(Site { server: Server::compile(options, &FTP, "ftp://shop@bank.example/out")?, ssh: None })
}

fn compile_receive(mut options: Options<'_, '_>, site: CompileSite) -> Option<ReceiveEndpoint> {
    let (taking, every) = (Taking::compile(&mut options), every(&mut options));
    let archive = options.text("archive").map(|it| it.to_string());
    let site = site(&mut options)?;
    let is_own = |it: &str| {
        [".", "", site.server.path.trim_end_matches('/')].contains(&it.trim_end_matches('/'))
    };
    if archive.as_deref().is_some_and(|it| is_own(it) && it != "/") {
        options
            .error("archive", "the port would take its archived files again")
            .help("name another folder");
    }
    let address = format!("{}/{}", site.server.address.trim_end_matches('/'), taking.pattern);
    Some(options.receiver(address, source::from(RemoteInbox { site, taking, archive, every })))
}

fn compile_send(mut options: Options<'_, '_>, site: CompileSite) -> Option<SendEndpoint> {
    let naming = Naming::compile(&mut options);
    let site = site(&mut options)?;
    // These servers have no locks, so deliveries that may share a name take turns on one node.
    let (address, has_one_sender) = (site.server.address.clone(), naming.name.is_some());
    let mut endpoint =
        options.sender(address, Guarantee::ExactlyOnce, sink::to(RemoteSink::new(site, naming)));
    endpoint.has_one_sender = has_one_sender;
    Some(endpoint)
}
