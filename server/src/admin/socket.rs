//! The socket by which commands reach the relay that holds a folder.
//!
//! It serves `AdminService` and `FolderService` without a token. Only the folder's owner and root can
//! connect, since the folder has mode 0700.

use std::{
    fs,
    fs::{File, Permissions},
    io,
    io::{BufWriter, ErrorKind, Write},
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use futures_util::{
    stream,
    stream::{BoxStream, StreamExt},
};
use hyper::body::Incoming;
use sheaf_proto::admin::{
    folder_service_server::{FolderService, FolderServiceServer, SERVICE_NAME},
    *,
};
use tokio::{
    net::{UnixListener, UnixStream},
    runtime::Handle,
    sync::mpsc,
};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, body::Body};
use tower::ServiceExt;

use super::{Admin, grpc, monitoring::readiness};
use crate::{
    error::Error, net::socket::next_connection, realm::folder::Folder, support::tasks::Pool,
};

const NAME: &str = "operator.sock";
const ADDRESS_BYTES: usize = 100;
const CHUNK_BYTES: usize = 256 << 10;
/// A backup that nobody reads must not keep its snapshot for ever.
const STALL_TIMEOUT: Duration = Duration::from_mins(5);

/// Connects to the relay that is running in `folder`, if one is.
pub(crate) async fn connect(folder: &Path) -> Result<Option<UnixStream>, Error> {
    let connect = async {
        let (address, _folder) = address(folder)?;
        UnixStream::connect(address).await
    };
    let absent = [ErrorKind::NotFound, ErrorKind::ConnectionRefused];
    match connect.await {
        Ok(stream) => Ok(Some(stream)),
        Err(cause) if absent.contains(&cause.kind()) => Ok(None),
        Err(cause) => Err(Error::file(&folder.join(NAME), cause)),
    }
}

/// Listens from now on. A relay that cannot, as on a full disk, still serves its devices.
pub(crate) fn serve(admin: Admin, folder: Folder) {
    let path = folder.path.join(NAME);
    let bind = || {
        // The folder is locked, so any socket in it is one that a crash left.
        let _ = fs::remove_file(&path);
        let (address, _folder) = address(&folder.path)?;
        let listener = UnixListener::bind(address)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        io::Result::Ok(listener)
    };
    let listener = match bind() {
        Ok(listener) => listener,
        Err(error) => return tracing::warn!(%error, ?path, "commands cannot reach this relay"),
    };
    let (tasks, file) = (admin.core.tasks.clone(), SocketFile(folder.clone()));
    let reader = tasks.threads(1);
    let operator = Operator {
        admin,
        reader,
        folder,
    };
    tasks.clone().background(async move {
        let _file = file;
        loop {
            let (stream, _) = next_connection(|| listener.accept()).await;
            let operator = operator.clone();
            let respond = move |request| operator.clone().respond(request);
            tasks.background(grpc::serve(tasks.clone(), stream, respond));
        }
    });
}

/// The address of a folder's socket. An address is short, so a deep folder is named through a file
/// descriptor, which the caller must keep open until it has used the address.
fn address(folder: &Path) -> io::Result<(PathBuf, Option<File>)> {
    let path = folder.join(NAME);
    if path.as_os_str().len() <= ADDRESS_BYTES {
        return Ok((path, None));
    }
    let folder = File::open(folder)?;
    let path = format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd());
    Ok((path.into(), Some(folder)))
}

/// Removes the socket on drop. It holds the folder's lock, so the socket cannot be a later relay's.
struct SocketFile(Folder);

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.0.path.join(NAME));
    }
}

#[derive(Clone)]
struct Operator {
    admin: Admin,
    /// One thread, so that backups and checks take turns.
    reader: Pool,
    folder: Folder,
}

impl Operator {
    async fn respond(self, request: http::Request<Incoming>) -> http::Response<Body> {
        if request.uri().path().split('/').nth(1) != Some(SERVICE_NAME) {
            return self.admin.respond(request).await;
        }
        let Ok(response) = FolderServiceServer::new(self).oneshot(request).await;
        response
    }
}

type Answer<T> = Result<Response<T>, Status>;

#[async_trait::async_trait]
impl FolderService for Operator {
    type BackUpStream = BoxStream<'static, Result<BackUpResponse, Status>>;

    async fn get_health(&self, _: Request<GetHealthRequest>) -> Answer<GetHealthResponse> {
        let ready = readiness(&self.admin.core).await;
        ready.map_err(Status::unavailable)?;
        Ok(Response::new(GetHealthResponse {}))
    }

    async fn back_up(&self, _: Request<BackUpRequest>) -> Answer<Self::BackUpStream> {
        let (Self { reader, folder, .. }, (sender, mut chunks)) = (self.clone(), mpsc::channel(2));
        // The backup itself tells its reader of a failure, so that is only logged here.
        let write = move || match folder.back_up(BufWriter::new(Chunks(Some(sender)))) {
            Ok(()) => tracing::info!("a backup was taken"),
            Err(error) => tracing::warn!(%error, "a backup was not finished"),
        };
        let tasks = &self.admin.core.tasks;
        tasks.background(async move { reader.run(write).await.unwrap_or_default() });
        let chunks = stream::poll_fn(move |context| chunks.poll_recv(context));
        Ok(Response::new(chunks.map(Ok).boxed()))
    }

    async fn check(&self, _: Request<CheckRequest>) -> Answer<CheckResponse> {
        let (folder, stop) = (self.folder.clone(), CancellationToken::new());
        // This call is dropped if the command goes away or the relay closes.
        let _guard = stop.clone().drop_guard();
        let outcome = self.reader.run(move || folder.check(&stop)).await;
        let outcome = outcome.map_err(|cause| Status::unavailable(cause.to_string()))?;
        let report = outcome.map_err(|cause| Status::internal(cause.to_string()))?;
        Ok(Response::new(report))
    }
}

/// Hands what a blocking thread writes to a response stream. It is empty once a write has failed.
struct Chunks(Option<mpsc::Sender<BackUpResponse>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(CHUNK_BYTES);
        let sender = self.0.take().ok_or(ErrorKind::BrokenPipe)?;
        let chunk = bytes[..length].to_vec();
        let sent = sender.send_timeout(BackUpResponse { chunk }, STALL_TIMEOUT);
        let gone = |_| io::Error::other("the command has gone, or has stopped reading");
        Handle::current().block_on(sent).map_err(gone)?;
        self.0 = Some(sender);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
