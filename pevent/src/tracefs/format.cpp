// The text of a tracefs `format` file.
#include <algorithm>
#include <bit>
#include <charconv>

#include "pevent/tracefs.hpp"
#include "record/limits.hpp"

namespace pevent::tracefs {
namespace {

constexpr auto npos = std::string_view::npos;

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// Takes the text before the separator off the front, and the separator with it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = trimmed(text.substr(prefix.size()));
  return true;
}

template <class T>
bool read_number(std::string_view text, T& number) {
  const int base = take_prefix(text, "0x") ? 16 : 10;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return failure == std::errc{} && end == text.data() + text.size();
}

bool is_integer_size(std::uint32_t size) { return size <= 8 && std::has_single_bit(size); }

// 0 if the name does not tell.
std::uint32_t size_by_type_name(std::string_view type, unsigned long_size) {
  const auto has = [type](std::string_view word) { return type.find(word) != npos; };
  const auto is_bits = [type](const std::string& bits) {
    return type.ends_with("u" + bits) || type.ends_with("s" + bits) || type.ends_with("e" + bits) ||
           type.ends_with("int" + bits + "_t");
  };
  if (has("*")) return long_size;
  if (has("struct ")) return 0;
  if (has("long long") || is_bits("64")) return 8;
  if (has("long") || type.ends_with("size_t")) return long_size;
  if (has("short") || is_bits("16")) return 2;
  if (type.ends_with("int") || type == "unsigned" || type == "pid_t" || is_bits("32")) return 4;
  return type.ends_with("char") || type == "bool" || is_bits("8") ? 1 : 0;
}

void set_kind(Field& field, Field::Kind kind, std::uint32_t element_size) {
  const bool numbers = is_integer_size(element_size);
  field.kind = numbers ? kind : Field::Kind::opaque;
  field.element_size = numbers ? element_size : 1;
}

// Fills in what follows from "TYPE NAME[N]" or "__data_loc TYPE[] NAME".
void interpret_declaration(Field& field, unsigned long_size) {
  std::string_view text = field.declaration;
  if (take_prefix(text, "__data_loc ")) field.place = Field::Place::data_loc;
  if (take_prefix(text, "__rel_loc ")) field.place = Field::Place::rel_loc;

  std::string_view length;
  const bool indexed = text.ends_with(']') && text.find('[') != npos;
  if (indexed) {
    length = text.substr(text.find('[') + 1);
    length.remove_suffix(1);
    text = trimmed(text.substr(0, text.find('[')));
  }
  const std::size_t name_start = text.find_last_of(" \t*]") + 1;
  field.name = text.substr(name_start);
  std::string_view type = text.substr(0, name_start);
  const bool fixed = field.place == Field::Place::fixed;
  const bool array = indexed || type.find('[') != npos || !fixed || field.size == 0;
  type = trimmed(type.substr(0, type.find('[')));
  take_prefix(type, "const ");

  if (!array) {
    if (type.find('*') != npos) return set_kind(field, Field::Kind::pointer, field.size);
    return set_kind(field, Field::Kind::integer, type.starts_with("struct ") ? 0 : field.size);
  }
  // The kernel's first dynamic fields named no type, and were all strings.
  if (type == "char" || type.empty()) return set_kind(field, Field::Kind::string, 1);
  std::uint32_t count = 0;
  const bool counted = fixed && read_number(length, count) && count != 0 && field.size >= count &&
                       field.size % count == 0;
  set_kind(field, Field::Kind::array,
           counted ? field.size / count : size_by_type_name(type, long_size));
}

// "DECLARATION;\toffset:8;\tsize:16;\tsigned:0;", of which old kernels lack the last.
std::optional<Field> parse_field(std::string_view line, unsigned long_size) {
  Field field{.declaration = std::string(trimmed(take_until(line, ';')))};
  bool has_offset = false, has_size = false;
  while (!line.empty()) {
    std::string_view part = trimmed(take_until(line, ';'));
    if (take_prefix(part, "offset:")) {
      has_offset = read_number(part, field.offset);
    } else if (take_prefix(part, "size:")) {
      has_size = read_number(part, field.size);
    } else if (take_prefix(part, "signed:")) {
      field.is_signed = part != "0";
    }
  }
  interpret_declaration(field, long_size);
  if (!has_offset || !has_size || field.name.empty()) return {};
  return field;
}

void append_fields(std::string& text, const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    text += "\tfield:" + field.declaration + ";\toffset:" + std::to_string(field.offset) +
            ";\tsize:" + std::to_string(field.size) + ";\tsigned:" + (field.is_signed ? "1" : "0") +
            ";\n";
  }
  text += '\n';
}

}  // namespace

const Field* Format::find(std::string_view field) const {
  for (const auto* list : {&fields, &common_fields}) {
    for (const Field& candidate : *list) {
      if (candidate.name == field) return &candidate;
    }
  }
  return nullptr;
}

Result<Format> parse_format(std::string_view text, unsigned long_size) {
  Format format;
  bool has_id = false, past_common = false;
  std::string_view rest = text;
  if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  const auto failure = [&](std::size_t offset, const char* cause,
                           ErrorCode code = ErrorCode::malformed) {
    return Error{code, "", offset, std::string("tracepoint format: ") + cause};
  };
  while (!rest.empty()) {
    const std::size_t offset = text.size() - rest.size();
    std::string_view line = trimmed(take_until(rest, '\n'));
    if (line.starts_with("print fmt:")) {
      // This comes last, and may hold line breaks.
      format.print_fmt = trimmed(text.substr(text.find(':', offset) + 1));
      break;
    }
    if (take_prefix(line, "name:")) {
      format.name = line;
    } else if (take_prefix(line, "ID:")) {
      has_id = read_number(line, format.id);
    } else if (take_prefix(line, "field:") || take_prefix(line, "field special:")) {
      auto field = parse_field(line, long_size);
      if (!field) return failure(offset, "a field lacks its name, offset or size");
      if (format.fields.size() + format.common_fields.size() == limit::tracepoint_fields) {
        return failure(offset, "more than 1,024 fields", ErrorCode::limit);
      }
      if (field->declaration.size() > limit::name_bytes) {
        return failure(offset, "a field's declaration is longer than 1,024 bytes",
                       ErrorCode::limit);
      }
      past_common = past_common || !field->name.starts_with("common_");
      (past_common ? format.fields : format.common_fields).push_back(std::move(*field));
    } else if (line.empty() && !format.common_fields.empty()) {
      past_common = true;
    }
  }
  if (format.name.empty() || !has_id) return failure(0, "it has no name or no ID");
  return format;
}

std::string to_text(const Format& format) {
  std::string text = "name: " + format.name + "\nID: " + std::to_string(format.id) + "\nformat:\n";
  append_fields(text, format.common_fields);
  append_fields(text, format.fields);
  return text + "print fmt: " + format.print_fmt + "\n";
}

}  // namespace pevent::tracefs
