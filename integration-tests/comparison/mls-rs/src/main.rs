//! mls-rs on AWS-LC.

use anyhow::{Context, Result, bail};
use harness::{Library, Stopwatch, Update, Welcome};
use mls_rs::{
    CipherSuite, CipherSuiteProvider, Client, CryptoProvider, ExtensionList, Group, MlsMessage,
    client_builder::{BaseConfig, PaddingMode, WithCryptoProvider, WithIdentityProvider},
    group::{ExportedTree, ReceivedMessage},
    identity::{
        SigningIdentity,
        basic::{BasicCredential, BasicIdentityProvider},
    },
    mls_rules::{CommitOptions, DefaultMlsRules, EncryptionOptions},
};
use mls_rs_crypto_awslc::AwsLcCryptoProvider;

const SUITE: CipherSuite = CipherSuite::ML_KEM_768_X25519;

type Config = WithCryptoProvider<
    AwsLcCryptoProvider,
    WithIdentityProvider<BasicIdentityProvider, BaseConfig>,
>;

fn main() -> Result<()> {
    let place = if tree_in_welcome() { "in" } else { "beside" };
    harness::serve::<Server>(&format!("ML_KEM_768_X25519, the tree {place} the welcome"))
}

/// The library's default. With it, every commit signs and encrypts the tree, even if nobody joins.
fn tree_in_welcome() -> bool {
    std::env::args().any(|argument| argument == "--tree-in-welcome")
}

/// Keeps the last commit and welcome, and checks nothing.
#[derive(Default)]
struct Server {
    commit: Vec<u8>,
    welcome: Welcome,
}

struct Guest {
    client: Client<Config>,
    package: MlsMessage,
}

impl Library for Server {
    type Guest = Guest;
    type Member = Group<Config>;

    fn found(name: &str) -> Result<(Self, Self::Member)> {
        let group = client(name)?.create_group(ExtensionList::new(), ExtensionList::new(), None)?;
        Ok((Self::default(), group))
    }

    fn guest(&self, name: &str) -> Result<Guest> {
        let (client, none) = (client(name)?, ExtensionList::new);
        let package = client.generate_key_package_message(none(), none(), None)?;
        Ok(Guest { client, package })
    }

    fn add(&mut self, by: &mut Self::Member, guests: &[Guest]) -> Result<()> {
        let mut builder = by.commit_builder();
        for guest in guests {
            builder = builder.add_member(guest.package.clone())?;
        }
        let output = builder.build()?;
        by.apply_pending_commit()?;
        let message = output.welcome_messages.first().context("no welcome")?;
        let tree = output.ratchet_tree.map(|tree| tree.to_bytes());
        self.welcome = Welcome {
            message: message.to_bytes()?,
            tree: tree.transpose()?.unwrap_or_default(),
        };
        Ok(())
    }

    fn welcome(&self, _: &Guest) -> Result<Welcome> {
        Ok(self.welcome.clone())
    }

    fn join(guest: &Guest, welcome: &Welcome) -> Result<Self::Member> {
        let message = MlsMessage::from_bytes(&welcome.message)?;
        let tree = (!welcome.tree.is_empty()).then(|| ExportedTree::from_bytes(&welcome.tree));
        let (group, _) = guest.client.join_group(tree.transpose()?, &message, None)?;
        Ok(group)
    }

    fn make(&self, by: &mut Self::Member, watch: &mut Stopwatch) -> Result<Update> {
        let upload = watch.time(|| by.commit(Vec::new())?.commit_message.to_bytes())?;
        Ok(Update { upload, fetched: 0 })
    }

    fn accept(&mut self, upload: &[u8]) -> Result<()> {
        self.commit = upload.to_vec();
        Ok(())
    }

    fn download(&self, _: &Self::Member) -> Result<Vec<u8>> {
        Ok(self.commit.clone())
    }

    fn confirm(member: &mut Self::Member, _: &[u8]) -> Result<()> {
        member.apply_pending_commit()?;
        Ok(())
    }

    fn apply(member: &mut Self::Member, download: &[u8]) -> Result<()> {
        member.process_incoming_message(MlsMessage::from_bytes(download)?)?;
        Ok(())
    }

    fn seal(member: &mut Self::Member, text: &str) -> Result<Vec<u8>> {
        let message = member.encrypt_application_message(text.as_bytes(), Vec::new())?;
        Ok(message.to_bytes()?)
    }

    fn open(member: &mut Self::Member, sealed: &[u8]) -> Result<Vec<u8>> {
        match member.process_incoming_message(MlsMessage::from_bytes(sealed)?)? {
            ReceivedMessage::ApplicationMessage(message) => Ok(message.data().to_vec()),
            _ => bail!("a message is no application message"),
        }
    }

    fn authenticator(member: &Self::Member) -> Result<Vec<u8>> {
        Ok(member.epoch_authenticator()?.to_vec())
    }
}

fn client(name: &str) -> Result<Client<Config>> {
    let crypto = AwsLcCryptoProvider::with_enabled_cipher_suites(vec![SUITE]);
    let suite = crypto.cipher_suite_provider(SUITE).context("no suite")?;
    let (secret, public) = suite.signature_key_generate()?;
    let credential = BasicCredential::new(name.into()).into_credential();
    let rules = DefaultMlsRules::new()
        .with_commit_options(CommitOptions::new().with_ratchet_tree_extension(tree_in_welcome()))
        .with_encryption_options(EncryptionOptions::new(false, PaddingMode::None));
    Ok(Client::builder()
        .identity_provider(BasicIdentityProvider)
        .crypto_provider(crypto)
        .mls_rules(rules)
        .signing_identity(SigningIdentity::new(credential, public), secret, SUITE)
        .build())
}
