//! A real `sheaf-relay` with its admin API, as the tests of operating it need one.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::Value;
use sheaf_load::processes::{Service, binary};
use sheaf_proto::admin::admin_service_client::AdminServiceClient;
use sheaf_sdk::{Client, Error, Options};
use tempfile::TempDir;
use tonic::{
    Request, Status,
    service::{Interceptor, interceptor::InterceptedService},
    transport::Channel,
};

pub(crate) const TOKEN: &str = "admin-0123456789abcdef0123456789abcdef";

pub(crate) type Api = AdminServiceClient<InterceptedService<Channel, Bearer>>;

pub(crate) struct Operated {
    relay: Option<Service>,
    folder: TempDir,
    /// For the commands from now on.
    pub(crate) variables: Vec<(&'static str, String)>,
}

impl Operated {
    /// `settings` are more sections of its file.
    pub(crate) fn start(settings: &str) -> Self {
        let mut this = Self {
            relay: None,
            variables: Vec::new(),
            folder: tempfile::tempdir().unwrap(),
        };
        // As an editor on Windows would save it.
        fs::write(this.path("token"), format!("\u{feff}{TOKEN}\r\n")).unwrap();
        let file = format!(
            "data = 'relay'\n[log]\nformat = 'json'\nlevel = 'debug'\n\
             [operations]\nlisten = '127.0.0.1:0'\n\
             [admin]\nlisten = '127.0.0.1:0'\ntoken_file = 'token'\n{settings}"
        );
        fs::write(this.path("relay.toml"), file).unwrap();
        this.serve("127.0.0.1:0");
        this
    }

    pub(crate) fn serve(&mut self, address: &str) {
        let mut command = self.command(&["serve", "--listen", address]);
        command.stderr(File::create(self.path("log")).unwrap());
        self.relay = Some(Service::start(&mut command));
    }

    /// Gives the address that it had.
    pub(crate) fn stop(&mut self) -> String {
        let relay = self.relay.take().unwrap();
        let address = relay.address.clone();
        relay.stop();
        address
    }

    /// As [`Self::stop`], with SIGKILL.
    pub(crate) fn kill(&mut self) -> String {
        self.relay.take().unwrap().address.clone()
    }

    pub(crate) fn text_path(&self, name: &str) -> String {
        self.path(name).display().to_string()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    /// The address in the line of the log that has `message`.
    pub(crate) fn address_of(&self, message: &str) -> String {
        let log = self.log();
        let line = log.lines().find(|line| line.contains(message)).unwrap();
        serde_json::from_str::<Value>(line).unwrap()["address"]
            .as_str()
            .unwrap()
            .into()
    }

    /// What a command that must succeed prints.
    #[track_caller]
    pub(crate) fn run(&self, args: &[&str]) -> String {
        sheaf_load::processes::succeeded(&mut self.command(args))
    }

    #[track_caller]
    pub(crate) fn fails(&self, args: &[&str], why: &str) {
        let Output { status, stderr, .. } = self.command(args).output().unwrap();
        let said = String::from_utf8_lossy(&stderr);
        assert!(!status.success() && said.contains(why), "{said}");
    }

    pub(crate) async fn api(&self, authorization: Option<String>) -> Api {
        let url = format!("http://{}", self.address_of("serving the admin API"));
        let channel = Channel::from_shared(url).unwrap().connect().await.unwrap();
        AdminServiceClient::with_interceptor(channel, Bearer(authorization))
    }

    pub(crate) async fn admin(&self) -> Api {
        self.api(Some(format!("Bearer {TOKEN}"))).await
    }

    /// Registers accounts whose homes are the folders of their names.
    pub(crate) async fn people<const N: usize>(&self, names: [&str; N]) -> [Client; N] {
        let invite = self.run(&["invite", "--uses", &N.to_string()]);
        let people = names.map(|name| Client::register(self.path(name), name, &invite));
        futures_util::future::try_join_all(people)
            .await
            .unwrap()
            .try_into()
            .unwrap()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = binary("sheaf-relay");
        command
            .envs(self.variables.clone())
            .args(args)
            .arg("--config")
            .arg(self.path("relay.toml"));
        command
    }
}

pub(crate) async fn sign_up(name: &str, invite: &str) -> Result<Client, Error> {
    Client::register(Options::in_memory(), name, invite).await
}

#[derive(Clone)]
pub(crate) struct Bearer(Option<String>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = &self.0 {
            request
                .metadata_mut()
                .insert("authorization", value.parse().unwrap());
        }
        Ok(request)
    }
}
