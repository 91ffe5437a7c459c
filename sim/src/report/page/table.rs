//! The compact form of the page's data: rows as arrays, and each text once.

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::text::printable;

/// A count that keeps all its digits in JavaScript, as a string if it must.
#[derive(Clone, Copy)]
pub(super) struct Count(pub u64);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            exact @ ..0x20_0000_0000_0000 => serializer.serialize_u64(exact),
            large => serializer.collect_str(&large),
        }
    }
}

/// As the terminal shows it, and cut with a mark if it is huge.
pub(super) fn shortened(text: &str) -> String {
    const LONGEST: usize = 2000;
    let kept = &text[..text.floor_char_boundary(LONGEST)];
    printable(kept)
        + if kept.len() < text.len() {
            " […]"
        } else {
            ""
        }
}

#[derive(Default)]
pub(super) struct Strings {
    list: Vec<String>,
    indices: FxHashMap<String, usize>,
    /// About what they take in the page.
    bytes: usize,
}

impl Strings {
    pub fn index(&mut self, text: &str) -> usize {
        const LONGEST_ESCAPE: usize = "\\u003c".len();
        *self
            .indices
            .entry(shortened(text))
            .or_insert_with_key(|text| {
                let escapes = text.matches(['<', '"', '\\']).count();
                self.bytes += text.len() + "\"\",".len() + (LONGEST_ESCAPE - 1) * escapes;
                self.list.push(text.clone());
                self.list.len() - 1
            })
    }

    /// No text is the empty one.
    pub fn optional(&mut self, text: Option<&str>) -> usize {
        self.index(text.unwrap_or_default())
    }

    pub fn into_list(self) -> Vec<String> {
        self.list
    }
}

/// The first rows of a list. `script/data.js` names the columns.
#[derive(Serialize)]
pub(super) struct Table {
    rows: Vec<Box<RawValue>>,
    /// How many more there are.
    pub cut: usize,
}

impl Table {
    /// Takes items until their rows, and the texts that those bring, pass a number of bytes.
    pub fn within<T, R: Serialize>(
        budget: usize,
        items: impl IntoIterator<Item = T>,
        strings: &mut Strings,
        mut row: impl FnMut(T, &mut Strings) -> R,
    ) -> Self {
        let mut items = items.into_iter();
        let mut rows = Vec::new();
        let strings_before = strings.bytes;
        let mut bytes = 0;
        while bytes + strings.bytes - strings_before < budget
            && let Some(item) = items.next()
            && let Ok(text) = serde_json::value::to_raw_value(&row(item, strings))
        {
            bytes += text.get().len() + 1;
            rows.push(text);
        }
        Self {
            rows,
            cut: items.count(),
        }
    }
}
