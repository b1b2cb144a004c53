//! The order in which a recurrent layer takes the rows of sequences of any lengths.
//!
//! The longest sequences come first, so the rows of a step lie together and continue the first rows of the step before.

use std::cmp::Reverse;
use std::ops::Range;

/// The rows of a batch in time-major order. A place is an index into that order.
pub(super) struct TimeMajorOrder {
    /// The row that each place holds.
    pub rows: Vec<usize>,
    pub steps: Vec<Step>,
}

/// One time step of all sequences that are still running.
pub(super) struct Step {
    pub places: Range<usize>,
    /// The places of the same sequences a step earlier.
    pub earlier: Option<Range<usize>>,
}

impl TimeMajorOrder {
    pub fn new(sequences: impl Iterator<Item = Range<usize>>, reversed: bool) -> Self {
        let mut sequences = Vec::from_iter(sequences);
        sequences.sort_by_key(|sequence| Reverse(sequence.len()));
        let (mut rows, mut steps) = (Vec::new(), Vec::<Step>::new());
        for time in 0..sequences.first().map_or(0, |longest| longest.len()) {
            let (start, running) = (rows.len(), sequences.iter().take_while(|sequence| sequence.len() > time));
            rows.extend(running.map(|own| if reversed { own.end - 1 - time } else { own.start + time }));
            let earlier = steps.last().map(|last| last.places.start..last.places.start + rows.len() - start);
            steps.push(Step { places: start..rows.len(), earlier });
        }
        TimeMajorOrder { rows, steps }
    }

    pub fn sequences(&self) -> usize {
        self.steps.first().map_or(0, |first| first.places.len())
    }

    /// Returns the place of each row.
    pub fn places(&self) -> Vec<usize> {
        let mut places = vec![0; self.rows.len()];
        self.rows.iter().enumerate().for_each(|(place, row)| places[*row] = place);
        places
    }

    /// Returns, for each place after the first step, the place that it continues.
    pub fn earlier_places(&self) -> Vec<usize> {
        self.steps.iter().filter_map(|step| step.earlier.clone()).flatten().collect()
    }
}
