// Copies between `chosen` and the entries of `table` that `indices` name. A pack shares one index.

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_look_up, ANY_BLOCKS) {
    if (thread_in_grid() >= params.loops.size) return;
    Place place = {params.loops.locate(thread_in_grid())};
    u64 index = params.indices.read<i64>(place)[0];
    bool exists = index < u64(params.entries.size);
    Place entry = {place.at + params.entries.locate(exists ? index : 0), exists ? WHOLE_PACK : 0};
    if (SCATTERS) params.table.write(entry, params.chosen.elements(place));
    else params.chosen.write(place, params.table.elements(entry));
}

}  // namespace wootz
