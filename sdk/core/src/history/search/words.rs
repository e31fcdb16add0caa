//! What counts as a word, and when a message fits a query.

use sheaf_proto::text::searchable;

use crate::{Error, check_limit, records::history::StoredMessage};

const QUERY_BYTES: usize = 1_024;
/// What people put around a word without meaning it as a part of that.
const AROUND: &str = "\"'.,;:!?()[]{}<>*¡¿。、「」『』《》،؟।";

/// What is searched for. Each needle must occur in a message, beginning where a term does.
pub(crate) struct Query(Vec<String>);

impl Query {
    pub(crate) fn parse(typed: &str) -> Result<Self, Error> {
        check_limit(typed.len(), QUERY_BYTES, "bytes of query")?;
        let needle = |word: &str| match word.trim_matches(|c| AROUND.contains(c)) {
            "" => word.to_owned(),
            bare => bare.to_owned(),
        };
        let text = searchable(typed);
        let needles = Vec::from_iter(text.split(is_gap).filter(|it| !it.is_empty()).map(needle));
        if needles.is_empty() {
            return Err(Error::Invalid("there is no word to search for".into()));
        }
        Ok(Self(needles))
    }

    pub(crate) fn fits(&self, message: &StoredMessage) -> bool {
        let text = text_of(message);
        let occurs = |needle: &String| terms(&text).any(|(at, _)| text[at..].starts_with(needle));
        self.0.iter().all(occurs)
    }

    /// A message that fits has, for each of these, a term that begins with it.
    pub(super) fn beginnings(&self) -> Vec<&str> {
        let all = self.0.iter().flat_map(|it| terms(it));
        all.map(|(_, term)| term).collect()
    }
}

/// All that a message can be found by.
pub(super) fn text_of(message: &StoredMessage) -> String {
    let Some(post) = message.post().filter(|it| !it.silent) else {
        return String::new();
    };
    match &post.attachment {
        Some(file) => [searchable(&post.text), searchable(&file.name)].join("\n"),
        None => searchable(&post.text),
    }
}

/// The terms of a text, each with where it begins. A term is a run of letters and digits, or any other
/// single character. In a script that does not show where words end, it is each pair of neighbours.
pub(super) fn terms(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_letter = |c: char| c.is_alphanumeric() && !is_unspaced(c);
    let mut chars = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, first) = chars.find(|it| !is_gap(it.1))?;
        let mut end = start + first.len_utf8();
        if is_letter(first) {
            while let Some((_, c)) = chars.next_if(|it| is_letter(it.1)) {
                end += c.len_utf8();
            }
        } else if let Some((_, c)) = chars
            .peek()
            .filter(|it| is_unspaced(first) && is_unspaced(it.1))
        {
            end += c.len_utf8();
        }
        Some((start, &text[start..end]))
    })
}

fn is_gap(c: char) -> bool {
    c.is_whitespace() || c.is_control()
}

fn is_unspaced(c: char) -> bool {
    matches!(c,
        // Thai, Lao, Tibetan and Myanmar; Khmer, and the Tai scripts.
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{1950}'..='\u{19ff}' | '\u{1a20}'..='\u{1aaf}'
        // Chinese, Japanese and Yi; Korean, whose compounds have no spaces.
        | '\u{3005}'..='\u{3007}' | '\u{3040}'..='\u{a4cf}' | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{3ffff}' | '\u{ac00}'..='\u{d7ff}'
    )
}
