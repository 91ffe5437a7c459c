//! The outer layers of a program file, as serde reads them.

use std::borrow::Cow;

use serde::Deserialize;

use super::Repeat;
use super::outline::Unread;
use super::params::Lengths;
use super::{Part, Site};
use crate::Result;
use crate::error::ensure;
use crate::text::counted;
use crate::vertex::SavedCost;
use crate::whole::Whole;

#[derive(Deserialize)]
pub(super) struct StepCount {
    pub steps: Vec<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a program")]
pub(super) struct Kind {
    pub format: Option<Whole<i64>>,
    pub vname: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a program")]
pub(super) struct ProgramFile<'a> {
    pub format: Whole<i64>,
    pub chips: Option<Whole<usize>>,
    #[serde(borrow)]
    pub inputs: Vec<Input<'a>>,
    pub steps: Vec<RawStep<'a>>,
    pub outputs: Vec<Name<'a>>,
}

/// Borrowed from the text unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

#[derive(Deserialize)]
#[serde(expecting = "an input")]
pub(super) struct Input<'a> {
    #[serde(borrow)]
    pub name: Name<'a>,
    pub dtype: String,
    pub shape: Lengths,
    pub resident_on: Option<Vec<Whole<i64>>>,
    pub becomes: Option<Name<'a>>,
    pub streamed: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "a step")]
pub(super) struct RawStep<'a> {
    #[serde(borrow)]
    pub op: Cow<'a, str>,
    #[serde(rename = "in")]
    pub operands: Vec<Name<'a>>,
    pub out: Vec<Name<'a>>,
    pub params: Unread<'a>,
    #[serde(default)]
    pub scope: Note<'a>,
    #[serde(default)]
    pub source: Note<'a>,
    pub vertex_cost: Option<SavedCost>,
    pub useful_flops: Option<Whole<u64>>,
    #[serde(default)]
    pub report_note: Note<'a>,
    #[serde(default)]
    pub move_cause: Note<'a>,
    #[serde(default)]
    pub fused_parts: Vec<RawPart>,
}

#[derive(Deserialize, serde::Serialize)]
#[serde(expecting = "a part of a fused vertex")]
pub(super) struct RawPart {
    pub operation: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    pub terms: usize,
    pub weight: u32,
}

impl From<&Part> for RawPart {
    fn from(part: &Part) -> Self {
        Self {
            operation: part.operation.to_string(),
            scope: part.site.scope().map(Into::into),
            source: part.site.source().map(Into::into),
            terms: part.terms,
            weight: part.weight,
        }
    }
}

impl From<&RawPart> for Part {
    fn from(part: &RawPart) -> Self {
        let mut site = Site::default();
        site.set_scope(part.scope.as_deref());
        site.set_source(part.source.as_deref());
        Self {
            operation: part.operation.clone().into(),
            site,
            terms: part.terms,
            weight: part.weight,
        }
    }
}

/// Text about a step. Unknown keys have always been allowed, so a value of another kind is passed over.
#[derive(Default, Deserialize)]
#[serde(untagged)]
pub(super) enum Note<'a> {
    #[default]
    Absent,
    Text(#[serde(borrow)] Cow<'a, str>),
    Other(serde::de::IgnoredAny),
}

impl Note<'_> {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Absent | Self::Other(_) => None,
        }
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a block of steps")]
pub(super) struct Body<'a> {
    #[serde(borrow)]
    pub inputs: Vec<Name<'a>>,
    pub steps: Vec<RawStep<'a>>,
    pub outputs: Vec<Name<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object of parameters")]
pub(super) struct Loop<'a> {
    pub count: Whole<u64>,
    #[serde(borrow)]
    pub body: Body<'a>,
    pub sliced_inputs: Option<Whole<usize>>,
    pub stacked_outputs: Option<Whole<usize>>,
    pub reverse_slices: Option<bool>,
    pub pass_number: Option<PassNumber<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a name and tiles")]
pub(super) struct PassNumber<'a> {
    #[serde(borrow)]
    pub name: Name<'a>,
    pub tiles: Vec<Whole<i64>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object of parameters")]
pub(super) struct While<'a> {
    #[serde(borrow)]
    pub condition: Body<'a>,
    pub body: Body<'a>,
    pub expected_count: Option<Whole<u64>>,
    pub counted: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object of parameters")]
pub(super) struct Switch<'a> {
    #[serde(borrow)]
    pub branches: Vec<Body<'a>>,
}

impl Loop<'_> {
    pub fn head(&self, operands: usize) -> Result<Repeat> {
        let [sliced, stacked] = [self.sliced_inputs, self.stacked_outputs]
            .map(|count| count.map_or(0, |count| count.0));
        let outputs = self.body.outputs.len();
        ensure!(
            stacked <= outputs,
            "stacks {stacked}, but the body has {}",
            counted(outputs, "output")
        );
        let carried = outputs - stacked;
        ensure!(
            carried <= operands,
            "the body has {}, but only {}",
            counted(outputs, "output"),
            counted(operands, "input")
        );
        ensure!(
            sliced <= operands - carried,
            "carries {carried} and slices {sliced}, but has {}",
            counted(operands, "operand")
        );
        Ok(Repeat {
            count: self.count.0,
            carried,
            sliced,
            reverse: self.reverse_slices.unwrap_or(false),
            ..Repeat::default()
        })
    }
}
