//! OpenMLS on libcrux, with that provider's in-memory store.

use std::{collections::HashMap, rc::Rc};

use anyhow::{Result, bail};
use harness::{Library, Stopwatch, Update, Welcome};
use openmls::prelude::{
    BasicCredential, Capabilities, Ciphersuite, CredentialWithKey, KeyPackage, LeafNodeParameters,
    MlsGroup, MlsGroupCreateConfig, MlsMessageBodyIn, MlsMessageIn, OpenMlsProvider,
    PURE_PLAINTEXT_WIRE_FORMAT_POLICY, ProcessedMessageContent, RatchetTreeIn, StagedWelcome,
    tls_codec::{DeserializeBytes, Serialize},
};
use openmls_basic_credential::SignatureKeyPair;
use openmls_libcrux_crypto::Provider;

const SUITE: Ciphersuite = Ciphersuite::MLS_256_XWING_CHACHA20POLY1305_SHA256_Ed25519;
const UNPOISONED: &str = "there is one thread";

fn main() -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    pool.use_current_thread().build_global()?;
    harness::serve::<Server>(&format!("{SUITE:?}, the tree beside the welcome"))
}

/// Keeps the last commit and welcome, and checks nothing.
#[derive(Default)]
struct Server {
    commit: Vec<u8>,
    welcome: Welcome,
}

struct Guest {
    signer: Rc<SignatureKeyPair>,
    package: KeyPackage,
    /// A store with the package's secrets. Joining deletes them, so each join gets a copy.
    stored: HashMap<Vec<u8>, Vec<u8>>,
}

struct Member {
    signer: Rc<SignatureKeyPair>,
    provider: Provider,
    group: MlsGroup,
}

impl Library for Server {
    type Guest = Guest;
    type Member = Member;

    fn found(name: &str) -> Result<(Self, Member)> {
        let (provider, (signer, credential)) = (Provider::new()?, identity(name)?);
        let group = MlsGroup::new(&provider, &*signer, &config(), credential)?;
        let founder = Member {
            signer,
            provider,
            group,
        };
        Ok((Self::default(), founder))
    }

    fn guest(&self, name: &str) -> Result<Guest> {
        let (provider, (signer, credential)) = (Provider::new()?, identity(name)?);
        let builder = KeyPackage::builder().leaf_node_capabilities(capabilities());
        let bundle = builder.build(SUITE, &provider, &*signer, credential)?;
        let stored = provider.storage().values.read().expect(UNPOISONED).clone();
        Ok(Guest {
            signer,
            package: bundle.into_key_package(),
            stored,
        })
    }

    fn add(&mut self, by: &mut Member, guests: &[Guest]) -> Result<()> {
        let packages = Vec::from_iter(guests.iter().map(|guest| guest.package.clone()));
        let (_, message, _) =
            (by.group).add_members_without_update(&by.provider, &*by.signer, &packages)?;
        by.group.merge_pending_commit(&by.provider)?;
        self.welcome = Welcome {
            message: message.to_bytes()?,
            tree: by.group.export_ratchet_tree().tls_serialize_detached()?,
        };
        Ok(())
    }

    fn welcome(&self, _: &Guest) -> Result<Welcome> {
        Ok(self.welcome.clone())
    }

    fn join(guest: &Guest, welcome: &Welcome) -> Result<Member> {
        let provider = Provider::new()?;
        *provider.storage().values.write().expect(UNPOISONED) = guest.stored.clone();
        let message = MlsMessageIn::tls_deserialize_exact_bytes(&welcome.message)?;
        let MlsMessageBodyIn::Welcome(message) = message.extract() else {
            bail!("a message is no welcome");
        };
        let tree = Some(RatchetTreeIn::tls_deserialize_exact_bytes(&welcome.tree)?);
        let group =
            StagedWelcome::new_from_welcome(&provider, config().join_config(), message, tree)?
                .into_group(&provider)?;
        Ok(Member {
            signer: guest.signer.clone(),
            provider,
            group,
        })
    }

    fn make(&self, by: &mut Member, watch: &mut Stopwatch) -> Result<Update> {
        watch.time(|| {
            let leaf = LeafNodeParameters::default();
            let bundle = by.group.self_update(&by.provider, &*by.signer, leaf)?;
            let upload = bundle.commit().to_bytes()?;
            Ok(Update { upload, fetched: 0 })
        })
    }

    fn accept(&mut self, upload: &[u8]) -> Result<()> {
        self.commit = upload.to_vec();
        Ok(())
    }

    fn download(&self, _: &Member) -> Result<Vec<u8>> {
        Ok(self.commit.clone())
    }

    fn confirm(member: &mut Member, _: &[u8]) -> Result<()> {
        Ok(member.group.merge_pending_commit(&member.provider)?)
    }

    fn apply(member: &mut Member, download: &[u8]) -> Result<()> {
        let ProcessedMessageContent::StagedCommitMessage(commit) = member.process(download)? else {
            bail!("a message is no commit");
        };
        Ok((member.group).merge_staged_commit(&member.provider, *commit)?)
    }

    fn seal(by: &mut Member, text: &str) -> Result<Vec<u8>> {
        let message = (by.group).create_message(&by.provider, &*by.signer, text.as_bytes())?;
        Ok(message.to_bytes()?)
    }

    fn open(member: &mut Member, sealed: &[u8]) -> Result<Vec<u8>> {
        match member.process(sealed)? {
            ProcessedMessageContent::ApplicationMessage(message) => Ok(message.into_bytes()),
            _ => bail!("a message is no application message"),
        }
    }

    fn authenticator(member: &Member) -> Result<Vec<u8>> {
        Ok(member.group.epoch_authenticator().as_slice().to_vec())
    }
}

impl Member {
    fn process(&mut self, bytes: &[u8]) -> Result<ProcessedMessageContent> {
        let message = MlsMessageIn::tls_deserialize_exact_bytes(bytes)?;
        let message = message.try_into_protocol_message()?;
        let processed = self.group.process_message(&self.provider, message)?;
        Ok(processed.into_content())
    }
}

fn config() -> MlsGroupCreateConfig {
    MlsGroupCreateConfig::builder()
        .ciphersuite(SUITE)
        .capabilities(capabilities())
        .wire_format_policy(PURE_PLAINTEXT_WIRE_FORMAT_POLICY)
        .use_ratchet_tree_extension(false)
        .build()
}

/// Naming one suite keeps the leaves small.
fn capabilities() -> Capabilities {
    Capabilities::builder().ciphersuites(vec![SUITE]).build()
}

fn identity(name: &str) -> Result<(Rc<SignatureKeyPair>, CredentialWithKey)> {
    let signer = SignatureKeyPair::new(SUITE.signature_algorithm())?;
    let credential = CredentialWithKey {
        credential: BasicCredential::new(name.into()).into(),
        signature_key: signer.public().into(),
    };
    Ok((Rc::new(signer), credential))
}
