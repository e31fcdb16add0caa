//! The socket in a home, from both ends.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind},
    os::{
        fd::AsRawFd,
        unix::{
            fs::{FileTypeExt, PermissionsExt, symlink},
            net::SocketAddr,
        },
    },
    path::{self, Path, PathBuf},
};

use hyper_util::rt::TokioIo;
use rustix::{
    fs::{FlockOperation, flock},
    io::Errno,
    process::geteuid,
};
use sheaf_proto::daemon::daemon_service_client::DaemonServiceClient;
use tokio::net::{UnixListener, UnixStream};
use tonic::transport::{Channel, Endpoint};

use crate::error::Error;

const SOCKET: &str = "sheafd.sock";

/// Connects to the daemon that serves `home`, or gives `None` if none does.
///
/// The client keeps to this one connection. Once that is lost, its calls fail with a
/// [`tonic::ConnectError`] among their sources, without having been sent.
pub async fn connect(home: &Path) -> Result<Option<DaemonServiceClient<Channel>>, Error> {
    let failed = Error::io("connect to", home.join(SOCKET));
    let stream = match dial(home).await {
        Ok(stream) => stream,
        Err(error) if is_unserved(&error) => return Ok(None),
        Err(error) => return Err(failed(error)),
    };
    // Calls carry secrets, and anybody can put a socket in a shared folder such as /tmp.
    if !(geteuid().is_root() || may_call(&stream)) {
        return Err(failed(io::Error::other("another user listens on it")));
    }
    let mut stream = Some(TokioIo::new(stream));
    let connector = tower::service_fn(move |_| {
        std::future::ready(
            stream
                .take()
                .ok_or(io::Error::from(ErrorKind::NotConnected)),
        )
    });
    let channel = Endpoint::from_static("http://localhost").connect_with_connector_lazy(connector);
    Ok(Some(DaemonServiceClient::new(channel)))
}

/// Whether the other end runs as this user, or as root, who could become it.
pub(crate) fn may_call(stream: &UnixStream) -> bool {
    stream
        .peer_cred()
        .is_ok_and(|peer| [0, geteuid().as_raw()].contains(&peer.uid()))
}

/// The sole right to serve a home. It is a lock on the folder itself, so it leaves no file behind
/// and ends with the process, however that ends.
pub(crate) struct Claim {
    lock: File,
    home: PathBuf,
    socket: PathBuf,
    listening: bool,
}

impl Claim {
    pub(crate) async fn take(home: &Path, create: bool) -> Result<Self, Error> {
        let failed = Error::io("open the home", home.to_owned());
        let home = path::absolute(home).map_err(&failed)?;
        match fs::metadata(&home) {
            Ok(found) if found.is_dir() => {}
            Ok(_) => return Err(failed(ErrorKind::NotADirectory.into())),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed(error)),
            Err(_) if create => make_private(&home)?,
            Err(_) => return Err(sheaf_sdk::Error::NotRegistered.into()),
        }
        let lock = File::open(&home).map_err(&failed)?;
        match flock(&lock, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(Self {
                lock,
                socket: home.join(SOCKET),
                home,
                listening: false,
            }),
            Err(Errno::WOULDBLOCK) => {
                let peer = dial(&home).await.and_then(|stream| stream.peer_cred());
                Err(Error::Served {
                    process: peer.ok().and_then(|peer| peer.pid()),
                    home,
                })
            }
            Err(error) => Err(failed(error.into())),
        }
    }

    pub(crate) fn socket(&self) -> &Path {
        &self.socket
    }

    pub(crate) fn listen(&mut self) -> Result<UnixListener, Error> {
        // The folder keeps others out until the socket has its own mode.
        make_private(&self.home)?;
        let failed = Error::io("listen on", self.socket.clone());
        self.remove_stale_socket()?;
        let address = Address::of(&self.home).map_err(&failed)?;
        let listener = UnixListener::bind(&address.path).map_err(&failed)?;
        self.listening = true;
        fs::set_permissions(&self.socket, Permissions::from_mode(0o600)).map_err(&failed)?;
        Ok(listener)
    }

    /// With the lock held, a socket that is there was left by a daemon that was killed.
    pub(crate) fn remove_stale_socket(&self) -> Result<(), Error> {
        if fs::symlink_metadata(&self.socket).is_ok_and(|it| it.file_type().is_socket()) {
            fs::remove_file(&self.socket).map_err(Error::io("remove", self.socket.clone()))?;
        }
        Ok(())
    }

    pub(crate) fn stop_listening(&mut self) {
        if std::mem::take(&mut self.listening) {
            // If this fails, the next daemon finds a stale socket and removes it.
            let _ = fs::remove_file(&self.socket);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.stop_listening();
        // Closing alone would leave the lock with any child that is between fork and exec.
        let _ = flock(&self.lock, FlockOperation::Unlock);
    }
}

/// A path to a home's socket that fits a socket address, which holds only about 100 bytes. Listening
/// and connecting both use it.
struct Address {
    path: PathBuf,
    /// What the path leads through, if the home's own is too long.
    _shortcut: Option<Box<dyn Send>>,
}

impl Address {
    fn of(home: &Path) -> io::Result<Self> {
        let through = |folder: &Path, _shortcut| {
            let path = folder.join(SOCKET);
            Ok(Self { path, _shortcut })
        };
        if SocketAddr::from_pathname(home.join(SOCKET)).is_ok() {
            return through(home, None);
        }
        // Linux has a short name for every open folder. It needs no write, so a full disk is no harm.
        let folder = File::open(home)?;
        let name = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
        if name.is_dir() {
            return through(&name, Some(Box::new(folder)));
        }
        // The link is not put in TMPDIR, which may be as deep as the home.
        let detour = tempfile::Builder::new()
            .prefix("sheaf")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in("/tmp")?;
        let link = detour.path().join("home");
        symlink(path::absolute(home)?, &link)?;
        through(&link, Some(Box::new(detour)))
    }
}

async fn dial(home: &Path) -> io::Result<UnixStream> {
    let address = Address::of(home)?;
    UnixStream::connect(&address.path).await
}

fn is_unserved(error: &io::Error) -> bool {
    // A listener that closes resets the connections that it has not accepted yet.
    use ErrorKind::{ConnectionRefused, ConnectionReset, NotADirectory, NotFound};
    matches!(
        error.kind(),
        NotFound | NotADirectory | ConnectionRefused | ConnectionReset
    )
}

pub(crate) fn make_private(home: &Path) -> Result<(), sheaf_sdk::Error> {
    sheaf_disk::create_private_dir(home)
        .map_err(|error| sheaf_sdk::Error::Storage(error.to_string()))
}
