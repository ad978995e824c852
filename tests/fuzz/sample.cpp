// The input is a layout and then one record, such as a sample. What parses must be written back.
#include <cstdlib>
#include <cstring>

#include "pevent/print.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::uint32_t words[6];
  if (size < sizeof words) return 0;
  std::memcpy(words, data, sizeof words);
  const pevent::Layout layout{
      words[0],
      words[1],
      words[2],
      words[3],
      words[4],
      (words[5] & 1) == 0,
      (words[5] & 2) == 0 ? pevent::ByteOrder::little : pevent::ByteOrder::big};
  const auto record = pevent::frame({data, size}, sizeof words, layout);
  if (!record) return 0;

  std::string text;
  static_cast<void>(pevent::Printer(text, pevent::Printer::Style::json).print(*record));
  std::vector<std::uint8_t> again;
  if (rewrite(again, *record, layout.order) && again.size() != record->size()) std::abort();
  return 0;
}
