#include "listing.hpp"

#include <charconv>
#include <optional>

namespace ptsb::vm {
namespace {

struct InstructionLine {
  std::optional<std::uint32_t> cpu;
  Step step;
};

void skip_spaces(std::string_view& rest) {
  while (rest.starts_with(' ')) rest.remove_prefix(1);
}

bool take(std::string_view& rest, std::string_view literal) {
  skip_spaces(rest);
  if (!rest.starts_with(literal)) return false;
  rest.remove_prefix(literal.size());
  return true;
}

bool take_number(std::string_view& rest, auto& number, int base = 10) {
  skip_spaces(rest);
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number, base);
  rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
  return error == std::errc{};
}

void take_cpu(std::string_view& rest, std::optional<std::uint32_t>& cpu) {
  std::uint32_t number = 0;
  if (take(rest, "[") && take_number(rest, number) && take(rest, "]")) cpu = number;
}

std::optional<InstructionLine> parse_instruction(std::string_view rest) {
  std::optional<std::uint32_t> cpu;
  std::int64_t tid = 0;  // -1 if the decoder does not know it
  std::uint64_t ip = 0;
  take_cpu(rest, cpu);
  if (!take_number(rest, tid)) return std::nullopt;
  take_cpu(rest, cpu);
  if (!take_number(rest, ip, 16)) return std::nullopt;
  skip_spaces(rest);
  if (!rest.empty()) return std::nullopt;
  return InstructionLine{cpu, Step(static_cast<std::uint64_t>(tid), ip)};
}

std::string cause_of(std::string_view gap) {
  if (!take(gap, "# gap ")) return "unnamed";
  return std::string(gap.substr(0, gap.find_first_of(" :")));
}

class ListingReader {
 public:
  void add(std::string_view line) {
    if (const auto instruction = parse_instruction(line)) {
      add(*instruction);
      return;
    }
    ++listing_.marks;
    if (take(line, "# uncertain")) {
      in_doubt_ = true;
    } else if (take(line, "# end of uncertain")) {
      in_doubt_ = false;
    } else {
      ++listing_.gaps[cause_of(line)];
    }
  }

  Listing finish() {
    for (auto& [key, stream] : listing_.streams) note_new_marks(key, stream);
    return std::move(listing_);
  }

 private:
  void add(const InstructionLine& instruction) {
    if (in_doubt_) {
      ++listing_.uncertain;
      return;
    }
    listing_.by_cpu = instruction.cpu.has_value();
    const std::uint32_t key = instruction.cpu.value_or(instruction.step.tid());
    ListedStream& stream = listing_.streams[key];
    note_new_marks(key, stream);
    stream.steps.push_back(instruction.step);
  }

  void note_new_marks(std::uint32_t key, ListedStream& stream) {
    std::uint64_t& seen = marks_seen_[key];
    if (seen != listing_.marks) stream.marks.push_back(stream.steps.size());
    seen = listing_.marks;
  }

  Listing listing_;
  std::map<std::uint32_t, std::uint64_t> marks_seen_;  // by stream
  bool in_doubt_ = false;
};

}  // namespace

Listing read_listing(std::istream& text) {
  ListingReader reader;
  for (std::string line; std::getline(text, line);) reader.add(line);
  return reader.finish();
}

}  // namespace ptsb::vm
