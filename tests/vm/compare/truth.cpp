#include "truth.hpp"

#include <stdexcept>

namespace ptsb::vm {
namespace {

void read_exactly(std::istream& from, void* into, std::size_t size) {
  if (!from.read(static_cast<char*>(into), static_cast<std::streamsize>(size))) {
    throw std::runtime_error("the truth is cut short");
  }
}

}  // namespace

Truth read_truth(std::istream& blocks, bool by_cpu) {
  Truth truth;
  std::vector<Step> block;
  while (blocks.peek() != std::istream::traits_type::eof()) {
    BlockHeader header;
    read_exactly(blocks, &header, sizeof header);
    if (header.steps == 0) throw std::runtime_error("the truth has an empty block");
    block.resize(header.steps);
    read_exactly(blocks, block.data(), block.size() * sizeof(Step));
    std::vector<Step>& stream = truth[by_cpu ? header.cpu : block.front().tid()];
    stream.insert(stream.end(), block.begin(), block.end());
  }
  if (truth.empty()) throw std::runtime_error("the truth is missing or empty");
  return truth;
}

}  // namespace ptsb::vm
