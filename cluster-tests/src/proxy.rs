//! A TCP proxy on loopback that can hold bytes back, or close every connection.

use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

pub struct Proxy {
    pub address: SocketAddr,
    /// Whether bytes pass toward the target, and back from it.
    open: [watch::Sender<bool>; 2],
    is_down: watch::Sender<bool>,
    task: JoinHandle<()>,
}

impl Proxy {
    pub async fn start(target: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, open) = (listener.local_addr().unwrap(), [true; 2].map(watch::Sender::new));
        let is_down = watch::Sender::new(false);
        let (gates, switch) = (open.clone(), is_down.clone());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                let [forth, back] = gates.each_ref().map(watch::Sender::subscribe);
                let relay = async move {
                    let far = TcpStream::connect(target).await.ok()?;
                    near.set_nodelay(true).and(far.set_nodelay(true)).ok()?;
                    let (near, far) = (near.into_split(), far.into_split());
                    tokio::join!(pass(near.0, far.1, forth), pass(far.0, near.1, back)).0
                };
                let mut is_down = switch.subscribe();
                if !*is_down.borrow() {
                    connections.spawn(async move {
                        tokio::select! { _ = is_down.changed() => (), _ = relay => () }
                    });
                }
            }
        });
        Self { address, open, is_down, task }
    }

    /// Closes its connections, and while it is down each new one.
    pub fn set_down(&self, is_down: bool) {
        self.is_down.send_replace(is_down);
    }

    /// Bytes that are held back arrive late, once they may pass again.
    pub fn set_open(&self, forth: bool, back: bool) {
        self.open[0].send_replace(forth);
        self.open[1].send_replace(back);
    }
}

async fn pass(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    mut open: watch::Receiver<bool>,
) -> Option<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        open.wait_for(|is_open| *is_open).await.ok()?;
        to.write_all(&buffer[..length]).await.ok().filter(|()| length > 0)?;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}
