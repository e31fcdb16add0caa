//! Every way to alter one field of a protobuf message. It needs no schema, so it misses no field.

use prost::encoding::{decode_varint, encode_varint};

/// One change to the first field that has this path of field numbers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Alteration {
    pub(crate) path: Vec<u64>,
    /// Whether the field is left out, or gets another value.
    pub(crate) omit: bool,
}

#[derive(Clone)]
enum Value {
    Number(u64),
    Bytes(Vec<u8>),
    Message(Fields),
}

type Fields = Vec<(u64, Value)>;

impl Alteration {
    /// Another value for each plain field of `message`, and the omission of each nested message.
    pub(crate) fn all(message: &[u8]) -> Vec<Self> {
        let mut all = Vec::new();
        collect(&parse(message).unwrap(), &[], &mut all);
        all
    }

    pub(crate) fn apply(&self, message: &[u8]) -> Vec<u8> {
        let mut fields = parse(message).unwrap();
        assert!(
            self.change(&mut fields, &self.path),
            "there is no field for {self:?}"
        );
        encode(&fields)
    }

    fn change(&self, fields: &mut Fields, path: &[u64]) -> bool {
        let [number, rest @ ..] = path else {
            return false;
        };
        for index in 0..fields.len() {
            match (&mut fields[index], rest) {
                ((other, _), _) if other != number => continue,
                (_, []) if self.omit => drop(fields.remove(index)),
                ((_, Value::Number(value)), []) => {
                    *value = if *value == 1 { 0 } else { *value + 1 }
                }
                // An empty field is a message with nothing set; this sets its first number.
                ((_, Value::Bytes(bytes)), []) if bytes.is_empty() => *bytes = vec![8, 1],
                ((_, Value::Bytes(bytes)), []) => *bytes.last_mut().unwrap() ^= 1,
                ((_, Value::Message(inner)), _) => {
                    if !self.change(inner, rest) {
                        continue;
                    }
                }
                _ => continue,
            }
            return true;
        }
        false
    }
}

fn collect(fields: &Fields, above: &[u64], all: &mut Vec<Alteration>) {
    for (number, value) in fields {
        let path = [above, &[*number]].concat();
        if let Value::Message(inner) = value {
            collect(inner, &path, all);
        }
        let alteration = Alteration {
            path,
            omit: matches!(value, Value::Message(_)),
        };
        if !all.contains(&alteration) {
            all.push(alteration);
        }
    }
}

/// Sheaf's messages have only numbers and byte strings, under small field numbers. So keys and
/// hashes are all but never taken for messages.
fn parse(mut bytes: &[u8]) -> Option<Fields> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = decode_varint(&mut bytes)
            .ok()
            .filter(|key| (1..10).contains(&(key >> 3)))?;
        let number = decode_varint(&mut bytes).ok()?;
        let value = match key & 7 {
            0 => Value::Number(number),
            2 => {
                let inner = bytes.split_off(..usize::try_from(number).ok()?)?;
                let nested = parse(inner).filter(|fields| !fields.is_empty());
                nested.map_or_else(|| Value::Bytes(inner.to_vec()), Value::Message)
            }
            _ => return None,
        };
        fields.push((key >> 3, value));
    }
    Some(fields)
}

fn encode(fields: &Fields) -> Vec<u8> {
    let mut out = Vec::new();
    for (number, value) in fields {
        let (kind, head, bytes) = match value {
            Value::Number(value) => (0, Some(*value), Vec::new()),
            Value::Bytes(bytes) => (2, None, bytes.clone()),
            Value::Message(inner) => (2, None, encode(inner)),
        };
        encode_varint(number << 3 | kind, &mut out);
        encode_varint(head.unwrap_or(bytes.len() as u64), &mut out);
        out.extend(bytes);
    }
    out
}
