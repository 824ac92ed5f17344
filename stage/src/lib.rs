//! What Pawl's processes share: links, the journal and confinement.
