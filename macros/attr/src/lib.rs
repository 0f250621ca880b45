//! The attributes of opsmith: #[op], #[helper] and #[kernel].
