//! Random changes to an input, which keep to its structure where it is protobuf.

use std::ops::Range;

use prost::encoding::{decode_varint, encode_varint};
use rand::{Rng, RngExt, rngs::StdRng, seq::IndexedRandom};

const EDGES: [u64; 12] = [
    0,
    1,
    2,
    255,
    16_383,
    32_768,
    1 << 24,
    u32::MAX as u64 - 1,
    u32::MAX as u64,
    1 << 63,
    u64::MAX - 1,
    u64::MAX,
];

/// Makes one change: mostly to one field of a nested message, otherwise to the bytes as they are.
pub fn mutate(input: &[u8], rng: &mut StdRng) -> Vec<u8> {
    match fields(input).filter(|_| rng.random_ratio(19, 20)) {
        Some(fields) if !fields.is_empty() => mutate_field(input, &fields, rng),
        _ => mutate_bytes(input.to_vec(), rng),
    }
}

struct Field {
    key: u64,
    /// The value, or the length of the bytes that end the field.
    number: u64,
    place: Range<usize>,
}

fn fields(input: &[u8]) -> Option<Vec<Field>> {
    let (mut rest, mut fields) = (input, Vec::new());
    while !rest.is_empty() {
        let start = input.len() - rest.len();
        let (key, number) = (
            decode_varint(&mut rest).ok()?,
            decode_varint(&mut rest).ok()?,
        );
        match key & 7 {
            0 => {}
            2 => rest = rest.get(usize::try_from(number).ok()?..)?,
            _ => return None,
        }
        fields.push(Field {
            key,
            number,
            place: start..input.len() - rest.len(),
        });
    }
    Some(fields)
}

fn mutate_field(input: &[u8], fields: &[Field], rng: &mut StdRng) -> Vec<u8> {
    let [field, other] = [(); 2].map(|()| &fields[rng.random_range(..fields.len())]);
    let (old, edge) = (
        &input[field.place.clone()],
        *EDGES.choose(rng).unwrap_or(&0),
    );
    let new = match rng.random_range(0..16) {
        0 => Vec::new(),
        1 => [old, old].concat(),
        2 => [&input[other.place.clone()], old].concat(),
        // A field that has its default value is not there to be changed.
        3 => [old, &numbers(rng.random_range(1..10) << 3, edge)].concat(),
        4 => [
            &numbers(rng.random_range(1..10) << 3 | field.key & 7, field.number),
            content(old, field),
        ]
        .concat(),
        _ if field.key & 7 == 0 => {
            let near = field.number.wrapping_add_signed(rng.random_range(-2..=2));
            numbers(field.key, if rng.random() { near } else { edge })
        }
        _ => {
            let inner = mutate(content(old, field), rng);
            [numbers(field.key, inner.len() as u64), inner].concat()
        }
    };
    [&input[..field.place.start], &new, &input[field.place.end..]].concat()
}

fn content<'a>(bytes: &'a [u8], field: &Field) -> &'a [u8] {
    let length = if field.key & 7 == 2 {
        field.number as usize
    } else {
        0
    };
    &bytes[bytes.len() - length..]
}

fn numbers(key: u64, number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_varint(key, &mut bytes);
    encode_varint(number, &mut bytes);
    bytes
}

fn mutate_bytes(mut bytes: Vec<u8>, rng: &mut StdRng) -> Vec<u8> {
    let start = rng.random_range(..=bytes.len());
    let place = start..bytes.len().min(start + rng.random_range(1..=32));
    match rng.random_range(0..8) {
        0 => bytes.truncate(start),
        1 => drop(bytes.drain(place)),
        2 => bytes.insert(start, rng.random()),
        3 => bytes.extend_from_within(place),
        4 => bytes[place].fill(if rng.random() { 0 } else { 0xff }),
        5 => rng.fill_bytes(&mut bytes[place]),
        _ => match bytes.get_mut(start) {
            Some(byte) => *byte ^= 1 << rng.random_range(0..8),
            None => bytes.push(rng.random()),
        },
    }
    bytes
}
