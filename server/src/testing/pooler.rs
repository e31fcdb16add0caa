//! A PgBouncer of a test's own. Everything here panics on failure.

use std::{
    net::TcpStream,
    process::{Child, Stdio},
    thread::sleep,
    time::Duration,
};

use super::postgres::TestPostgres;

/// It pools by transaction, and resets each session after each transaction. It stops on drop.
pub struct TestPooler {
    port: u16,
    process: Child,
}

impl TestPooler {
    /// Starts one for the role `role` of `server`, with further `settings`. A missing program is dealt
    /// with as in [`TestPostgres::new`].
    pub fn start(server: &TestPostgres, role: &str, settings: &str) -> Option<Self> {
        let program = TestPostgres::find("pgbouncer", Some("/usr/sbin".into()))?;
        let (port, behind) = (TestPostgres::free_port(), server.port());
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={behind} user={role}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n\
             server_reset_query_always = 1\n{settings}\n"
        );
        let file = server.write("pgbouncer.ini", &settings);
        let mut command = server.program(program.to_str().unwrap());
        let process = command.arg(file).stderr(Stdio::null()).spawn().unwrap();
        let mut this = Self { port, process };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(
                this.process.try_wait().unwrap(),
                None,
                "PgBouncer has ended"
            );
            sleep(Duration::from_millis(20));
        }
        Some(this)
    }

    /// The URL of a database behind it.
    pub fn url(&self, database: &str) -> String {
        format!("postgres://anybody@127.0.0.1:{}/{database}", self.port)
    }
}

impl Drop for TestPooler {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
