use std::io::ErrorKind;

use tokio::io::split;

use super::*;
use crate::record::Kind;

#[tokio::test]
async fn every_form_carries_data_both_ways_through_a_narrow_pipe() {
    let site = Site::new();
    let (server, name) = (site.server(), name(NAME));
    let sent: Vec<u8> = (0..100_000).map(|_| rand::random()).collect();
    for (client, width) in site.clients().iter().zip([61, 1_000, 1 << 20]) {
        let (near, far) = duplex(width);
        let (near, far) = tokio::join!(client.connect(&name, near), server.accept(far));
        let ((mut reader, mut writer), (mut from, mut to)) =
            (split(near.unwrap()), split(far.unwrap()));
        let mut echoed = Vec::new();
        tokio::try_join!(
            async { writer.write_all(&sent).await.and(writer.shutdown().await) },
            async {
                tokio::io::copy(&mut from, &mut to)
                    .await
                    .and(to.shutdown().await)
            },
            reader.read_to_end(&mut echoed),
        )
        .unwrap();
        assert!(echoed == sent);
        assert_eq!(
            writer.write(b"late").await.unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
    }
}

#[tokio::test]
async fn early_data_goes_before_the_proof_and_the_first_read_checks_it() {
    let site = Site::new();
    let [plain, ..] = site.clients();
    let mut impostor = site.server();
    impostor.identity_key = site.extract(&OTHER_MASTER, NAME).key;
    for (server, genuine) in [(site.server(), true), (impostor, false)] {
        let (near, far) = duplex(1 << 16);
        let asking = async {
            let mut stream = plain.connect_early(&name(NAME), near).await.unwrap();
            stream.write_u8(7).await?;
            stream.read_u8().await
        };
        let answering = async {
            let mut stream = server.accept(far).await?;
            let byte = stream.read_u8().await?;
            stream.write_u8(byte + 1).await
        };
        let (answer, served) = tokio::join!(asking, answering);
        assert_eq!(
            (answer.ok(), served.is_ok()),
            (genuine.then_some(8), genuine)
        );
    }
}

#[tokio::test]
async fn altered_replayed_reordered_or_cut_records_end_the_stream() {
    let site = Site::new();
    let (server, [client, ..]) = (site.server(), site.clients());
    type Arrange = fn([Vec<u8>; 3]) -> Vec<Vec<u8>>;
    let cases: [(Arrange, &[u8], Option<ErrorKind>); 7] = [
        (|[a, b, close]| vec![a, b, close], b"ab", None),
        (
            |[a, b, _]| vec![a, b],
            b"ab",
            Some(ErrorKind::UnexpectedEof),
        ),
        (
            |[a, _, close]| vec![a, close],
            b"a",
            Some(ErrorKind::InvalidData),
        ),
        (
            |[a, b, close]| vec![b, a, close],
            b"",
            Some(ErrorKind::InvalidData),
        ),
        (
            |[a, b, _]| vec![a.clone(), a, b],
            b"a",
            Some(ErrorKind::InvalidData),
        ),
        (
            |[a, b, _]| vec![a, vec![Kind::Close as u8], b[1..].to_vec()],
            b"a",
            Some(ErrorKind::InvalidData),
        ),
        (
            |[a, b, _]| vec![a, vec![Kind::Alert as u8, 0, 1, 1], b],
            b"a",
            Some(ErrorKind::InvalidData),
        ),
    ];
    for (arrange, delivered, failure) in cases {
        let (near, far) = shake(&client, &server).await;
        let (mut near, mut far) = (near.unwrap(), far.unwrap());
        let mut records = [const { Vec::new() }; 3];
        let sent: [(Kind, &[u8]); 3] = [(Kind::Data, b"a"), (Kind::Data, b"b"), (Kind::Close, b"")];
        for (record, (kind, body)) in records.iter_mut().zip(sent) {
            near.records.queue(kind, body);
            near.flush().await.unwrap();
            *record = raw_record(&mut far.records.io).await.unwrap();
        }
        near.records
            .io
            .write_all(&arrange(records).concat())
            .await
            .unwrap();
        drop(near);

        let mut received = Vec::new();
        let outcome = far.read_to_end(&mut received).await;
        assert_eq!(
            (&received[..], outcome.err().map(|it| it.kind())),
            (delivered, failure)
        );
        assert_eq!(far.read(&mut [0]).await.is_err(), failure.is_some());
    }
}
