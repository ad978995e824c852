#include "symbols/line_table.hpp"

#include <algorithm>

#include "symbols/encoded_reader.hpp"

namespace ptsb::symbols {

// The format is that of section 6.2 of the DWARF standard, in versions 2 to 5.
class LineTable::Reader {
 public:
  Reader(LineTable& table, const EntrySections& sections, const LiveCode& live)
      : table_(table), sections_(sections), live_(live) {}

  // Each of these returns false at damage.
  bool read(std::uint64_t offset) {
    EncodedReader section(bytes_from(sections_.line, offset));
    std::uint64_t size = section.fixed(offset_size_);
    if (size == UINT32_MAX) size = section.fixed(offset_size_ = 8);
    EncodedReader in(section.take(size));
    const std::uint64_t version = in.fixed(2);
    if (version < 2 || version > 5) return false;
    if (version == 5) in.take(2);  // the sizes of addresses and segments
    EncodedReader header(in.take(in.fixed(offset_size_)));
    return read_header(header, version) && run(in);
  }

 private:
  bool read_header(EncodedReader& in, std::uint64_t version) {
    address_step_ = in.byte();
    in.take(version >= 4 ? 2 : 1);  // operations per instruction, and the default of is_stmt
    line_base_ = static_cast<std::int8_t>(in.byte());
    line_range_ = in.byte();
    first_special_ = in.byte();
    if (line_range_ == 0 || first_special_ == 0) return false;
    operand_counts_ = in.take(first_special_ - 1U);
    if (version == 5) return read_names(in, table_.folders_) && read_names(in, table_.files_);

    // Before version 5, both lists count from 1.
    table_.folders_.resize(1);
    table_.files_.resize(1);
    for (std::string_view name; !(name = in.text()).empty();) table_.folders_.push_back({name});
    for (std::string_view name; !(name = in.text()).empty();) add_file(name, in);
    return in.good();
  }

  void add_file(std::string_view name, EncodedReader& in) {
    table_.files_.push_back({name, in.uleb()});
    in.uleb();  // its time
    in.uleb();  // its size
  }

  bool read_names(EncodedReader& in, std::vector<Name>& names) {
    struct Field {
      std::uint64_t content, form;
    };
    std::vector<Field> fields(in.byte());
    for (Field& field : fields) field = {in.uleb(), in.uleb()};
    const std::uint64_t count = in.uleb();
    if (count > in.left()) return false;
    while (names.size() < count && in.good()) {
      Name& name = names.emplace_back();
      for (const Field& field : fields) {
        const std::optional<Value> value = read_value(in, field.form);
        if (!value) return false;
        if (field.content == DW_LNCT_path) name.text = value->text;
        if (field.content == DW_LNCT_directory_index) name.folder = value->number;
      }
    }
    return in.good();
  }

  struct Value {
    std::string_view text{};
    std::uint64_t number = 0;
  };
  std::optional<Value> read_value(EncodedReader& in, std::uint64_t form) const {
    const auto string_in = [&](pevent::Bytes strings) {
      constexpr std::size_t longest_path = 4096;
      const pevent::Bytes rest = bytes_from(strings, in.fixed(offset_size_));
      return Value{EncodedReader(rest.first(std::min(rest.size(), longest_path))).text()};
    };
    switch (form) {
      case DW_FORM_string:
        return Value{in.text()};
      case DW_FORM_line_strp:
        return string_in(sections_.line_str);
      case DW_FORM_strp:
        return string_in(sections_.str);
      case DW_FORM_udata:
        return Value{.number = in.uleb()};
      case DW_FORM_data1:
        return Value{.number = in.fixed(1)};
      case DW_FORM_data2:
        return Value{.number = in.fixed(2)};
      case DW_FORM_data4:
        return Value{.number = in.fixed(4)};
      case DW_FORM_data8:
        return Value{.number = in.fixed(8)};
      case DW_FORM_data16:
        return Value{.number = in.fixed(16)};
      case DW_FORM_block:
        return Value{.number = in.fixed(in.uleb())};
      default:
        return {};
    }
  }

  bool run(EncodedReader& in) {
    while (in.left() != 0) {
      const std::uint8_t opcode = in.byte();
      if (opcode >= first_special_) {
        const int special = opcode - first_special_;
        advance(static_cast<std::uint64_t>(special / line_range_));
        row_.line += static_cast<std::uint32_t>(line_base_ + special % line_range_);
        rows_.push_back(row_);
      } else if (opcode == 0) {
        run_extended(EncodedReader(in.take(in.uleb())));
      } else {
        run_standard(opcode, in);
      }
    }
    return in.good() && rows_.empty();
  }

  void run_standard(std::uint8_t opcode, EncodedReader& in) {
    switch (opcode) {
      case DW_LNS_copy:
        return rows_.push_back(row_);
      case DW_LNS_advance_pc:
        return advance(in.uleb());
      case DW_LNS_const_add_pc:
        return advance(static_cast<std::uint64_t>((255 - first_special_) / line_range_));
      case DW_LNS_fixed_advance_pc:
        row_.address += in.fixed(2);
        return;
      case DW_LNS_advance_line:
        row_.line += static_cast<std::uint32_t>(in.sleb());
        return;
      case DW_LNS_set_file:
        row_.file = static_cast<std::uint32_t>(in.uleb());
        return;
      default:
        for (int left = operand_counts_[opcode - 1U]; left > 0; --left) in.uleb();
    }
  }

  void run_extended(EncodedReader in) {
    const std::uint8_t opcode = in.byte();
    if (opcode == DW_LNE_end_sequence) end_sequence();
    if (opcode == DW_LNE_define_file) add_file(in.text(), in);
    if (opcode == DW_LNE_set_address) {
      row_.address = in.fixed(in.left());
      if (rows_.empty()) start_ = row_.address;
    }
  }

  void advance(std::uint64_t steps) { row_.address += steps * address_step_; }

  void end_sequence() {
    rows_.push_back(row_);
    if (live_.starts_at(start_)) {
      if (!std::ranges::is_sorted(rows_, {}, &Row::address)) {
        std::ranges::stable_sort(rows_, {}, &Row::address);
      }
      table_.sequences_.push_back(rows_);
    }
    rows_.clear();
    row_ = first_row;
    start_ = 0;
  }

  static constexpr Row first_row{.address = 0, .file = 1, .line = 1};

  LineTable& table_;
  const EntrySections& sections_;
  const LiveCode& live_;
  std::size_t offset_size_ = 4;
  std::uint8_t address_step_ = 1, line_range_ = 0, first_special_ = 0;
  std::int8_t line_base_ = 0;
  pevent::Bytes operand_counts_;
  Row row_ = first_row;
  Sequence rows_;
  std::uint64_t start_ = 0;  // of the sequence, as the linker set it
};

LineTable::LineTable(const EntrySections& sections, std::uint64_t offset, const LiveCode& live) {
  whole_ = Reader(*this, sections, live).read(offset);
  // Of functions that the linker folded into one, it keeps the first.
  for (std::size_t at = sequences_.size(); at-- > 0;) {
    ranges_.add(sequences_[at].front().address, sequences_[at].back().address, at);
  }
}

const LineTable::Row* LineTable::find(std::uint64_t address) const {
  const auto index = ranges_.find(address);
  if (!index) return nullptr;
  return &*std::prev(std::ranges::upper_bound(sequences_[*index], address, {}, &Row::address));
}

std::string LineTable::path_of(std::uint64_t file, std::string_view folder) const {
  if (file >= files_.size() || files_[file].text.empty()) return "??";
  const Name& name = files_[file];
  std::string_view between = name.folder < folders_.size() ? folders_[name.folder].text : "";
  // Version 5 lists the unit's folder first, and it may be relative.
  if (name.folder == 0 && between == folder) between = {};

  std::string path;
  for (const std::string_view part : {folder, between, name.text}) {
    if (part.starts_with('/')) path.clear();
    if (!path.empty() && !part.empty() && !path.ends_with('/')) path += '/';
    path += part;
  }
  return path;
}

}  // namespace ptsb::symbols
