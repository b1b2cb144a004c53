//! A label such as `B-PlugIn_Usage` can be scored as the sum of its parts, so that rare types learn from common ones.

use std::collections::BTreeSet;

fn parts(label: &str) -> impl Iterator<Item = (usize, &str)> {
    label.split(['-', '_']).enumerate()
}

/// Returns a row for each label and a column for each distinct part, with a 1 where the label has that part.
pub(super) fn incidence(labels: &[String]) -> Vec<Vec<f32>> {
    let all: BTreeSet<_> = labels.iter().flat_map(|label| parts(label)).collect();
    let row = |label: &String| all.iter().map(|part| f32::from(parts(label).any(|own| own == *part))).collect();
    labels.iter().map(row).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn labels_share_the_columns_of_their_common_parts() {
        let rows = super::incidence(&["O", "B-a_x", "I-a_x", "B-b_x"].map(String::from));
        let expected = [[0, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 1], [0, 1, 0, 1, 0, 1], [1, 0, 0, 0, 1, 1]];
        assert_eq!(rows, expected.map(|row| row.map(|value| value as f32).to_vec()));
    }
}
