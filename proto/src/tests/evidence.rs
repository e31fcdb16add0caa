//! Proof of who sent a message.

use super::*;

crate::on_every_suite!(i10_evidence_holds_only_as_its_sender_signed_it);

fn evidence(by: &Person, state: &PublicState, content: Vec<u8>) -> wire::Evidence {
    let sealed = wire::SealedMessage {
        sender: by.leaf(state).index(),
        generation: 7,
        id: vec![3; 16],
        ..Default::default()
    };
    let mut signed = wire::SignedContent {
        content,
        ..Default::default()
    };
    let envelope = envelope(state, &sealed);
    let message = signed_message(state.realm(), &by.certificate, &envelope, &signed);
    signed.signature = by.device.sign(&message);
    Evidence::gather(state, &by.certificate, &sealed, signed)
}

fn i10_evidence_holds_only_as_its_sender_signed_it() {
    let (people, state) = group(2, 2);
    let verify = |it: &wire::Evidence| Evidence::verify(state.realm(), it);
    let honest = evidence(&people[1], &state, b"hello".into());
    let proven = verify(&honest).unwrap();
    assert_eq!(
        (proven.sender(), proven.group(), proven.content()),
        (&people[1].certificate, state.group(), &b"hello"[..])
    );
    let other = verify(&evidence(&people[1], &state, b"bye".into())).unwrap();
    assert!(other.id() == proven.id() && other.hash() != proven.hash());

    let refusal = |change: &dyn Fn(&mut wire::Evidence)| {
        let mut forged = honest.clone();
        change(&mut forged);
        verify(&forged).unwrap_err()
    };
    let changes: [&dyn Fn(&mut wire::Evidence); 10] = [
        &|it| it.sender = Some(people[0].certificate.as_wire().clone()),
        &|it| it.group[0] ^= 1,
        &|it| it.epoch += 1,
        &|it| it.state_hash[0] ^= 1,
        &|it| it.leaf += 1,
        &|it| it.generation += 1,
        &|it| it.id[0] ^= 1,
        &|it| it.signed.as_mut().unwrap().counter += 1,
        &|it| it.signed.as_mut().unwrap().previous_epoch += 1,
        &|it| it.signed.as_mut().unwrap().content.push(0),
    ];
    for change in changes {
        assert_eq!(refusal(change), Violation::MessageSignature);
    }
    let renamed = refusal(&|it| it.sender.as_mut().unwrap().name.push('x'));
    assert_eq!(renamed, Violation::CertificateSignature);
    assert!(matches!(
        refusal(&|it| it.signed = None),
        Violation::Malformed(_)
    ));
    let long = evidence(&people[1], &state, vec![0; limits::MESSAGE_BYTES + 1]);
    assert!(matches!(verify(&long), Err(Violation::Limit { .. })));
}
