// The input is a recording, which is opened, counted and printed in both orders.
#include <cstdlib>

#include "file/inventory.hpp"
#include "pevent/print.hpp"
#include "pevent/tracefs.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto reader = pevent::Reader::from_bytes({data, size});
  if (!reader) return 0;
  static_cast<void>(reader->time_conv());
  static_cast<void>(take_inventory(*reader));
  const auto tracing = pevent::tracefs::parse_tracing_data(reader->features().tracing_data);

  std::string text;
  pevent::Printer printer(text, pevent::Printer::Style::text, tracing ? &*tracing : nullptr);
  std::size_t in_file_order = 0, in_time_order = 0;
  for (const pevent::Record& record : reader->records()) {
    static_cast<void>(printer.print(record));
    text.clear();
    ++in_file_order;
  }
  for (auto sorted = reader->records(pevent::Order::time).value(); sorted.next() != nullptr;)
    ++in_time_order;
  if (in_file_order != in_time_order) std::abort();
  return 0;
}
