// The last instructions of one thread, as the blocks of a branch trace that gdb can replay.
#pragma once

#include "report/gdb/thread_stop.hpp"

namespace ptsb::report::gdb {

struct History {
  // gdb takes a block that ends before it begins for a gap.
  struct Block {
    Address first{}, last{};
  };
  // Instructions that are no plain flow. They are numbered as in gdb: from 1, and gaps count.
  struct Mark {
    std::uint64_t first = 0, last = 0;
    std::string text;  // printable
  };

  std::vector<Block> blocks;  // oldest first
  std::vector<Mark> marks;
  std::uint64_t instructions = 0;  // of flow
  std::vector<Address> return_addresses;
  bool is_cut = false;            // the thread ran more before
  bool may_lack_callers = false;  // the start of its trace was not decoded
};

struct HistoryRequest {
  const Recording& recording;
  const Symbols& symbols;
  const ProcessImage& image;
  Mode mode;
  FlowOptions flow;
  std::uint64_t instructions;
};

History history_of(const HistoryRequest& request, const ThreadEnd& end, const ThreadStop& stop);

}  // namespace ptsb::report::gdb
