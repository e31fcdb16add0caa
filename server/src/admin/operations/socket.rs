//! The socket by which commands reach the relay that holds a folder.
//!
//! A command sends one line: the version of this protocol and a verb. The relay answers with the
//! line `ok` or one that says why not. What follows depends on the verb.

use std::{
    fs,
    fs::{File, Permissions},
    io,
    io::{BufWriter, ErrorKind, Write},
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{ACCEPT_PAUSE, readiness};
use crate::{Error, admin, admin::Admin, home::Folder, support::tasks::Pool};

const NAME: &str = "operator.sock";
const VERSION: &str = "1";
const LINE_BYTES: usize = 256;
const ADDRESS_BYTES: usize = 100;
const CHUNK_BYTES: usize = 256 << 10;
const REQUEST_TIME: Duration = Duration::from_secs(10);
/// A backup that nobody reads must not keep its snapshot for ever.
const STALL_TIME: Duration = Duration::from_mins(5);

/// Has the relay in `folder` start on `verb`. `None` if no relay is running there.
pub(crate) async fn ask(folder: &Path, verb: &str) -> Result<Option<UnixStream>, Error> {
    let converse = async {
        let (address, _folder) = address(folder)?;
        let mut stream = UnixStream::connect(address).await?;
        stream
            .write_all(format!("{VERSION} {verb}\n").as_bytes())
            .await?;
        match read_line(&mut stream).await? {
            line if line == "ok" => Ok(stream),
            line => Err(io::Error::other(line)),
        }
    };
    let absent = [ErrorKind::NotFound, ErrorKind::ConnectionRefused];
    match converse.await {
        Ok(stream) => Ok(Some(stream)),
        Err(cause) if absent.contains(&cause.kind()) => Ok(None),
        Err(cause) => Err(Error::file(&folder.join(NAME), cause)),
    }
}

/// Listens from now on. A relay that cannot, as on a full disk, still serves its devices.
pub(crate) fn serve_socket(admin: Admin, folder: Folder) {
    let core = admin.core.clone();
    let path = folder.path.join(NAME);
    let bind = || {
        // The folder is locked, so any socket in it is one that a crash left.
        let _ = fs::remove_file(&path);
        let (address, _folder) = address(&folder.path)?;
        let listener = UnixListener::bind(address)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        io::Result::Ok(listener)
    };
    match bind() {
        Ok(listener) => {
            let operator = Operator {
                admin,
                reader: core.tasks.threads(1),
                folder,
            };
            core.tasks.background(Arc::new(operator).accept(listener));
        }
        Err(error) => tracing::warn!(%error, ?path, "commands cannot reach this relay"),
    }
}

/// A socket's address is short, so a deep folder is named through a descriptor.
fn address(folder: &Path) -> io::Result<(PathBuf, Option<File>)> {
    let path = folder.join(NAME);
    if path.as_os_str().len() <= ADDRESS_BYTES {
        return Ok((path, None));
    }
    let folder = File::open(folder)?;
    let path = format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd());
    Ok((path.into(), Some(folder)))
}

struct Operator {
    admin: Admin,
    /// Backups and checks take turns.
    reader: Pool,
    folder: Folder,
}

impl Drop for Operator {
    /// The folder is still locked here, so the socket cannot be a successor's.
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.path.join(NAME));
    }
}

impl Operator {
    async fn accept(self: Arc<Self>, listener: UnixListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let this = self.clone();
            self.admin.core.tasks.background(async move {
                if let Err(error) = this.answer(stream).await {
                    tracing::warn!(%error, "an operator's command was not finished");
                }
            });
        }
    }

    /// Only the folder's owner and root can get here, as the folder has mode 0700.
    async fn answer(&self, mut stream: UnixStream) -> io::Result<()> {
        let line = timeout(REQUEST_TIME, read_line(&mut stream)).await??;
        let folder = self.folder.clone();
        match line.split_once(' ') {
            Some((VERSION, "health")) => {
                let line = readiness(&self.admin.core).await.err().unwrap_or("ok");
                stream.write_all(format!("{line}\n").as_bytes()).await
            }
            Some((VERSION, "admin")) => {
                stream.write_all(b"ok\n").await?;
                admin::serve(self.admin.clone(), stream, None).await;
                Ok(())
            }
            Some((VERSION, "backup")) => {
                self.send(stream, move |sink, _| folder.back_up(sink))
                    .await?;
                tracing::info!("a backup was taken");
                Ok(())
            }
            Some((VERSION, "check")) => {
                let check = move |sink: &mut dyn Write, stop: &CancellationToken| {
                    let outcome = folder.check(stop).map_err(|why| why.to_string());
                    Ok(serde_json::to_writer(sink, &outcome)?)
                };
                self.send(stream, check).await
            }
            _ => {
                let refusal = b"the running relay is of another release; use its own program\n";
                stream.write_all(refusal).await
            }
        }
    }

    /// Sends what `work` writes. It is stopped if the command goes away or the relay closes.
    async fn send(
        &self,
        mut stream: UnixStream,
        work: impl FnOnce(&mut dyn Write, &CancellationToken) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        stream.write_all(b"ok\n").await?;
        let (stop, (chunks, mut written)) = (CancellationToken::new(), mpsc::channel(4));
        let guard = stop.clone().drop_guard();
        let work = self.reader.run(move || {
            let mut sink = BufWriter::with_capacity(CHUNK_BYTES, Chunks(chunks));
            work(&mut sink, &stop).and_then(|()| sink.flush())
        });
        let forward = async move {
            let _guard = guard;
            loop {
                let chunk = tokio::select! {
                    biased;
                    chunk = written.recv() => chunk,
                    _ = stream.read_u8() => return Err(io::Error::other("the command has gone")),
                };
                let Some(chunk) = chunk else { return Ok(()) };
                timeout(STALL_TIME, stream.write_all(&chunk)).await??;
            }
        };
        let (worked, forwarded) = tokio::join!(work, forward);
        forwarded.and(worked.map_err(io::Error::other)?)
    }
}

struct Chunks(mpsc::Sender<Vec<u8>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(bytes.to_vec());
        sent.map_err(|_| ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads no byte past the line.
async fn read_line(stream: &mut UnixStream) -> io::Result<String> {
    let mut line = Vec::new();
    while line.len() < LINE_BYTES {
        match stream.read_u8().await? {
            b'\n' => break,
            byte => line.push(byte),
        }
    }
    Ok(String::from_utf8_lossy(&line).into_owned())
}
