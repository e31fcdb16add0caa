//! Registering, logging in and looking up.

use std::sync::Arc;

use sheaf_proto::{Certificate, DeviceId, Hash, Name, Reason, Violation, wire};

use crate::{
    core::{
        Core,
        credentials::Terms,
        failure::{Failure, Outcome, invalid, over_limit, refuse, retrying},
    },
    storage::{Account, Device, Invite, InviteId, Naming, Swap, Update},
};

impl Core {
    pub(crate) async fn register(self: &Arc<Self>, request: wire::RegisterRequest) -> Outcome<()> {
        let certificate = self.check_proof(request.proof).await?;
        let invite = self.invite_key.check(&request.invite_token);
        let register = || retrying(|| self.try_register(&certificate, invite.as_ref()));
        let Some(history) = request.history else {
            return register().await;
        };
        let history = self.verify_history(history).await?;
        if history.account() != certificate.account()
            || history.endorsement(certificate.device()).is_none()
        {
            return Err(Violation::NotEndorsed.into());
        }
        match self.take_history(history.clone()).await {
            Ok(_) => register().await,
            // A restore may have lost the account. If not, registering says what is wrong.
            Err(Failure::Refused(_)) => {
                register().await?;
                self.take_history(history).await.map(drop)
            }
            Err(failure) => Err(failure),
        }
    }

    pub(crate) async fn login(&self, request: wire::LoginRequest) -> Outcome<Vec<u8>> {
        let certificate = self.check_proof(request.proof).await?;
        if self.registered(certificate.device()).await? != certificate {
            return Err(refuse(Reason::UnknownDevice, OTHER_CERTIFICATE));
        }
        Ok(self.logins.token(certificate.device(), self.now()))
    }

    pub(crate) async fn get_account(
        &self,
        caller: &Certificate,
        name: &str,
    ) -> Outcome<wire::GetAccountResponse> {
        let account = self.account_named(name).await?;
        let (mut registered, histories) = (Vec::new(), account.histories());
        if account.devices.contains(caller.as_wire()) {
            for device in self
                .storage
                .devices(self.device_ids(&account.devices)?)
                .await?
            {
                registered.push(device.unwrap_or_default().registered);
            }
        }
        Ok(wire::GetAccountResponse {
            devices: account.devices,
            revocations: account.revocations,
            registered,
            histories,
        })
    }

    /// The devices that certificates from the store name.
    pub(crate) fn device_ids(&self, certificates: &[wire::Certificate]) -> Outcome<Vec<DeviceId>> {
        let id = |wire: &wire::Certificate| Ok(self.stored_certificate(wire.clone())?.device());
        certificates.iter().map(id).collect()
    }

    /// The hash of a name's skeleton, which is the same for names that look alike.
    pub(crate) fn skeleton_of(&self, name: &str) -> Hash {
        let skeleton = Name::skeleton(name);
        self.realm
            .encode("name-skeleton")
            .bytes(skeleton.as_bytes())
            .hash()
    }

    async fn check_proof(&self, proof: Option<wire::Proof>) -> Outcome<Certificate> {
        let proof = proof.ok_or(Violation::Malformed("proof"))?;
        let (realm, challenge) = (self.realm.clone(), proof.challenge.clone());
        let certificate = self
            .compute
            .run(move || Certificate::verify_proof(&realm, &proof))
            .await??;
        self.logins.redeem(&challenge, self.now())?;
        if let Some(peers) = &self.peers
            && !peers.redeem(&challenge).await?
        {
            return Err(crate::core::credentials::bad_challenge());
        }
        Ok(certificate)
    }

    async fn try_register(&self, certificate: &Certificate, invite: Option<&Terms>) -> Outcome<()> {
        let (account, device) = (certificate.account(), certificate.device());
        let skeleton = self.skeleton_of(certificate.name());
        let mut ids: Vec<&[u8]> = vec![account.as_bytes(), device.as_bytes(), &skeleton];
        ids.extend(invite.map(|terms| &terms.id[..]));
        let _locks = self.locks.lock(ids).await;

        if let Some(known) = self.storage.device(device).await? {
            if known.certificate.is_none() && self.readmit(certificate, &known).await? {
                return Ok(());
            } else if known.admitted()? != *certificate.as_wire() {
                return Err(invalid(OTHER_CERTIFICATE));
            }
            return Ok(());
        }
        let old = self.storage.account(account).await?;
        let (mut new, invite) = match old.as_ref().filter(|it| !it.is_placeholder()) {
            Some(old) => {
                self.check_further_device(old, certificate)?;
                self.check_endorsed(old, device).await?;
                (old.clone(), None)
            }
            None => {
                let used = self.admit(certificate.name(), skeleton, invite).await?;
                let new = Account {
                    name: certificate.name().into(),
                    created: self.now(),
                    invite: used.id.to_vec(),
                    // A placeholder's suspension carries over.
                    ..old.clone().unwrap_or_default()
                };
                (new, Some(used))
            }
        };
        new.devices.push(certificate.as_wire().clone());
        let record = Device {
            certificate: Some(certificate.as_wire().clone()),
            registered: self.now(),
            status: new.status,
            ..Device::default()
        };
        let update = Update {
            naming: invite.is_some().then_some(Naming::Take(skeleton)),
            account: Some(Swap::new(account, old, new)),
            devices: vec![Swap::new(device, None, record)],
            invite,
            ..Update::default()
        };
        Ok(self.storage.update(update).await?)
    }

    /// Checks a new account. The invite is checked first, so that nobody else can ask which names are
    /// taken.
    async fn admit(
        &self,
        name: &str,
        skeleton: Hash,
        invite: Option<&Terms>,
    ) -> Outcome<Swap<InviteId, Invite>> {
        let parsed = name
            .parse::<Name>()
            .map_err(|why| invalid(why.to_string()))?;
        if parsed.as_str() != name {
            let message = format!("the name is not in its canonical form, which is {parsed}");
            return Err(invalid(message));
        }
        let used = self.use_invite(invite, name).await?;
        if self.storage.skeleton_taken(skeleton).await? {
            let message = format!("the name {parsed}, or one that looks like it, is taken");
            return Err(refuse(Reason::NameTaken, message));
        }
        Ok(used)
    }

    pub(super) fn check_further_device(
        &self,
        account: &Account,
        certificate: &Certificate,
    ) -> Outcome<()> {
        account.status().check()?;
        if account.name != certificate.name() {
            let message = format!("this account's name is {}, and cannot change", account.name);
            return Err(invalid(message));
        }
        let limit = self.limits.devices_per_account;
        if account.devices.len() >= limit {
            return Err(over_limit(
                limit,
                "devices in an account",
                "devices_per_account",
            ));
        }
        // A registered device can always be revoked, so this is what bounds the list.
        self.check_room_for_revocation(account)
    }
}

const OTHER_CERTIFICATE: &str = "this device is registered with another certificate";
