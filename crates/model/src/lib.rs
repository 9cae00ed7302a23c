//! Names, labels, resources and kind descriptors.
