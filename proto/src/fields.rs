//! Counting the fields of an encoded message without decoding it.

/// How many fields an encoded message has, with those of the messages along the field numbers in
/// `path`. `None` if it is malformed there, which prost would notice only after allocating.
pub fn count_fields(mut bytes: &[u8], path: &[u64]) -> Option<usize> {
    let mut count = 0;
    while !bytes.is_empty() {
        let (number, value) = next_field(&mut bytes)?;
        count += 1;
        if let Some(rest) = path.strip_prefix(&[number]) {
            count += count_fields(value, rest)?;
        }
    }
    Some(count)
}

fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let key = varint(bytes)?;
    let len = match key & 7 {
        0 => varint(bytes).map(|_| 0)?,
        1 => 8,
        2 => varint(bytes)?.try_into().ok()?,
        // The start or end of a group, whose fields follow like any others.
        3 | 4 => 0,
        5 => 4,
        _ => return None,
    };
    Some((key >> 3, bytes.split_off(..len)?))
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let len = bytes.iter().take(10).position(|&byte| byte < 0x80)? + 1;
    let digits = bytes.split_off(..len)?.iter().rev();
    Some(digits.fold(0, |sum, &byte| sum << 7 | u64::from(byte & 0x7f)))
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::wire;

    #[test]
    fn fields_of_every_type_are_counted_and_only_the_path_is_followed() {
        let body = wire::Body {
            path_keys: vec![vec![0x0a, 0]; 200],
            welcome_length: u32::MAX,
            ..Default::default()
        };
        let commit = wire::Commit {
            header: Some(Default::default()),
            body: Some(body),
        };
        let unknown = [&[0x79][..], &[0; 8], &[0x7d], &[0; 4], &[0x7b, 0x7c]].concat();
        let bytes = [unknown, commit.encode_to_vec()].concat();
        assert_eq!(wire::Commit::decode(&*bytes), Ok(commit));
        assert_eq!(count_fields(&bytes, &[]), Some(6));
        assert_eq!(count_fields(&bytes, &[2]), Some(6 + 201));
        assert_eq!(count_fields(&bytes[..bytes.len() - 1], &[2]), None);
        // A nested length that runs past its parent.
        assert_eq!(count_fields(&[0x12, 1, 0x12, 8, 0], &[2]), None);
    }
}
