//! Bundles discovered items into tasks, so that small files share the cost of one.

use trawl_proto::v1::{Bundle, JobSpec, WorkItem};

/// However small its files, a task's record stays small enough to rewrite at each checkpoint.
const MAX_ITEMS: usize = 1000;

/// Objects below `minTaskSize` are gathered until they reach it, and larger ones up to `maxTaskSize`.
/// An item of unknown size is a task of its own.
pub fn bundle(items: Vec<WorkItem>, spec: &JobSpec) -> Vec<Bundle> {
    let mut bundles: Vec<Bundle> = Vec::new();
    // For small and for large objects: the open bundle's index, and its bytes.
    let mut open: [Option<(usize, u64)>; 2] = [None; 2];
    for item in items {
        let Some(size) = item.object.as_ref().map(|object| object.size) else {
            bundles.push(Bundle { items: vec![item] });
            continue;
        };
        let is_small = size < spec.min_task_bytes;
        let open = &mut open[usize::from(is_small)];
        let has_room = |&(index, bytes): &(usize, u64)| {
            bytes + size <= spec.max_task_bytes
                && bundles[index].items.len() < MAX_ITEMS
                && (!is_small || bytes < spec.min_task_bytes)
        };
        let (index, bytes) = open.filter(has_room).unwrap_or_else(|| {
            bundles.push(Bundle::default());
            (bundles.len() - 1, 0)
        });
        bundles[index].items.push(item);
        *open = Some((index, bytes + size));
    }
    bundles
}

#[cfg(test)]
mod tests {
    use trawl_proto::v1::ObjectRef;

    use super::*;

    fn sizes(sizes: &[u64]) -> Vec<Vec<u64>> {
        let items = sizes
            .iter()
            .map(|&size| WorkItem { object: Some(ObjectRef { size, ..Default::default() }), ..Default::default() });
        let spec = JobSpec { min_task_bytes: 10, max_task_bytes: 100, ..Default::default() };
        let size = |item: &WorkItem| item.object.as_ref().unwrap().size;
        bundle(items.collect(), &spec).iter().map(|bundle| bundle.items.iter().map(size).collect()).collect()
    }

    #[test]
    fn small_objects_reach_the_least_size_and_larger_ones_stay_within_the_greatest() {
        assert_eq!(
            sizes(&[4, 40, 4, 4, 40, 4, 40, 500, 500]),
            [vec![4, 4, 4], vec![40, 40], vec![4], vec![40], vec![500], vec![500]]
        );
    }

    #[test]
    fn a_task_has_a_bounded_number_of_items() {
        assert_eq!(sizes(&[0; 2500]).iter().map(Vec::len).collect::<Vec<_>>(), [1000, 1000, 500]);
    }

    #[test]
    fn items_of_unknown_size_are_not_bundled() {
        assert_eq!(bundle(vec![WorkItem::default(); 3], &JobSpec::default()).len(), 3);
    }
}
