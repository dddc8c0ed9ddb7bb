// Permutes the 16-byte pieces of each span by the number of its 128-byte line.
WOOTZ_FN u32 swizzled(u32 offset, u32 span) { return offset ^ (offset >> 3 & (span - 16)); }
