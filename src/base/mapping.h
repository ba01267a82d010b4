#pragma once

#include <optional>

#include "base/blob.h"

// A plain mapping changes with its file, and faults once that is truncated. These hold a read
// lease, so the kernel makes any writer wait and tells us. A thread then swaps the pages for a
// private copy, at the same addresses, and lets the writer go on. A `fork` does the same, since the
// child would have no such thread.

namespace ferrule {

/// Maps the whole of the file open for reading as `descriptor`, which stays the caller's. Gives
/// nothing if there can be no lease: the file is another user's, is open for writing, or is on a
/// filesystem that can change behind the kernel's back.
std::optional<Blob> map_leased(int descriptor);

bool is_mapped(const Blob& blob);

/// If `blob` is part of a mapping, takes all of that out of resident memory until it is read again.
void drop_mapped_pages(const Blob& blob);

/// Whether `blob` is part of a mapping whose file changed before it could be copied: memory ran
/// out, or the process was stopped for longer than the kernel makes a writer wait. It must not be
/// read.
bool is_lost(const Blob& blob);

}  // namespace ferrule
