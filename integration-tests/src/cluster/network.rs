//! TCP proxies on loopback, which can hold up all that passes between two processes.
//!
//! A connection's sender is found through `/proc`, so this needs Linux.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::pin::pin;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

/// In a cut, stands for every process.
pub const ANYONE: &str = "*";

type Cuts = HashSet<(String, String)>;

#[derive(Default)]
struct Shared {
    /// By name: the port behind each proxy.
    ports: Mutex<HashMap<String, u16>>,
    /// By name: the processes that call.
    pids: Mutex<HashMap<String, u32>>,
    cuts: watch::Sender<Cuts>,
}

pub struct Network {
    shared: Arc<Shared>,
    proxies: HashMap<String, u16>,
    runtime: Runtime,
}

impl Network {
    pub fn new() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        Self { shared: Arc::default(), proxies: HashMap::new(), runtime: runtime.expect("a runtime") }
    }

    /// The address of the proxy in front of `name`, which stays the same when that is restarted.
    pub fn address(&mut self, name: &str) -> String {
        let port = self.proxies.entry(name.to_owned()).or_insert_with(|| {
            let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
            let port = listener.local_addr().expect("an address").port();
            let (shared, name) = (self.shared.clone(), name.to_owned());
            self.runtime.spawn(async move {
                while let Ok((caller, _)) = listener.accept().await {
                    tokio::spawn(shared.clone().relay(caller, name.clone()));
                }
            });
            port
        });
        format!("127.0.0.1:{port}")
    }

    /// Says where `name` listens, if it does.
    pub fn listens(&self, name: &str, port: Option<u16>) {
        let mut ports = self.shared.ports.lock();
        ports.remove(name);
        ports.extend(port.map(|port| (name.to_owned(), port)));
    }

    /// Says which process calls as `name`.
    pub fn calls(&self, name: &str, pid: u32) {
        self.shared.pids.lock().insert(name.to_owned(), pid);
    }

    /// Holds up the connections between two processes, old and new, as a network that drops packets does.
    pub fn cut(&self, one: &str, other: &str) {
        self.shared.cuts.send_modify(|cuts| cuts.extend([(one.into(), other.into()), (other.into(), one.into())]));
    }

    /// Ends a cut. What was held up arrives late.
    pub fn mend(&self, one: &str, other: &str) {
        let is_it = |(a, b): &(String, String)| [a, b] == [one, other] || [b, a] == [one, other];
        self.shared.cuts.send_modify(|cuts| cuts.retain(|cut| !is_it(cut)));
    }
}

impl Shared {
    async fn relay(self: Arc<Self>, mut caller: TcpStream, to: String) -> Option<()> {
        let (shared, ends) = (self.clone(), [caller.peer_addr().ok()?.port(), caller.local_addr().ok()?.port()]);
        let from = tokio::task::spawn_blocking(move || shared.sender(ends)).await.ok()?.unwrap_or_default();
        let is_cut = |cuts: &Cuts| cuts.iter().any(|(a, b)| (*a == from || a == ANYONE) && (*b == to || b == ANYONE));
        let mut relaying = pin!(async {
            let port = *self.ports.lock().get(&to)?;
            let mut called = TcpStream::connect(("127.0.0.1", port)).await.ok()?;
            caller.set_nodelay(true).and(called.set_nodelay(true)).ok()?;
            tokio::io::copy_bidirectional(&mut caller, &mut called).await.ok().map(drop)
        });
        let mut cuts = self.cuts.subscribe();
        loop {
            cuts.wait_for(|cuts| !is_cut(cuts)).await.ok()?;
            tokio::select! {
                biased;
                _ = cuts.wait_for(is_cut) => {}
                ended = &mut relaying => return ended,
            }
        }
    }

    /// Which of the processes has the socket between these ports.
    fn sender(&self, [own, other]: [u16; 2]) -> Option<String> {
        let pids = self.pids.lock().clone();
        let ends = format!(":{own:04X} 0100007F:{other:04X} 01 ");
        // The kernel may skip a line while the table changes.
        let find = |_| {
            let table = fs::read_to_string("/proc/net/tcp").expect("Linux's table of sockets");
            Some(format!("socket:[{}]", table.lines().find(|line| line.contains(&ends))?.split_whitespace().nth(9)?))
        };
        let socket = (0..3).find_map(find)?;
        let has_it = |pid: &u32| {
            let mut files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
            files.any(|file| fs::read_link(file.path()).is_ok_and(|link| link.as_os_str() == socket.as_str()))
        };
        pids.into_iter().find(|(_, pid)| has_it(pid)).map(|(name, _)| name)
    }
}
