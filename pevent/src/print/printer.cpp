#include "pevent/print.hpp"
#include "pevent/tracefs.hpp"
#include "print/field_printer.hpp"
#include "record/catalog.hpp"
#include "record/frame.hpp"
#include "record/names.hpp"

namespace pevent {
namespace {

void print_value(Line& line, const tracefs::Field& field, const tracefs::Value& value) {
  using Kind = tracefs::Field::Kind;
  const auto integer = [&](std::string_view name, u64 number) {
    value.is_signed ? line.signed_number(name, static_cast<std::int64_t>(number))
                    : line.number(name, number);
  };
  switch (field.kind) {
    case Kind::integer:
      return integer(field.name, value.integer());
    case Kind::pointer:
      return line.hex(field.name, value.integer());
    case Kind::string:
      return line.text(field.name, value.text());
    case Kind::opaque:
      return line.bytes(field.name, value.bytes);
    case Kind::array:
      line.begin_list(field.name);
      for (std::size_t i = 0; i < value.count(); ++i) integer("", value.integer(i));
      return line.end_list();
  }
}

}  // namespace

struct Printer::State {
  template <class Body>
  Result<void> print_body(const Record& record, Body& body) {
    if (auto parsed = parse(record, body); !parsed) return parsed;
    FieldPrinter fields(*line, record.layout);
    describe(fields, body);
    return {};
  }

  Result<void> print_body(const Record& record) {
    line->begin_body();
    const auto as_it_is = [&] { line->bytes("data", record.bytes.subspan(header_size)); };
    Result<void> result = record.type == RecordType::sample
                              ? print_body(record, sample)
                              : with_body(
                                    record, [&](auto body) { return print_body(record, body); },
                                    [&] { return as_it_is(), Result<void>(); });
    if (!result) as_it_is();
    line->end_body();
    return result;
  }

  Result<void> print_trailer(const Record& record) {
    // What follows the header of an unknown type is not ours to interpret.
    if (!is_known(record.type)) return {};
    auto id = sample_id(record);
    if (!id) return id.error();
    if (id->present != 0) FieldPrinter(*line, record.layout)("sample_id", *id);
    return {};
  }

  void print_fields(const Record& record, const std::vector<tracefs::Field>& fields,
                    Result<void>& result) {
    for (const tracefs::Field& field : fields) {
      const auto value = tracefs::decode(field, sample.raw, record.layout.order);
      if (!value) {
        result = record_error(record, value.error().code, value.error().cause);
        return;
      }
      print_value(*line, field, *value);
    }
  }

  Result<void> print_tracepoint(const Record& record) {
    const bool has_raw = (record.layout.sample_type & sample_bit::raw) != 0;
    const tracefs::Format* format = has_raw && tracing != nullptr && record.event != nullptr
                                        ? tracing->find(record.event->attr)
                                        : nullptr;
    if (format == nullptr) return {};
    Result<void> result;
    line->begin_group("common_fields");
    print_fields(record, format->common_fields, result);
    line->end_group();
    line->begin_group("fields");
    print_fields(record, format->fields, result);
    if (format->is_event_header()) {
      if (const auto header = tracefs::decode_event_header(*format, sample.raw))
        line->bytes("eventheader_data", header->rest);
    }
    line->end_group();
    return result;
  }

  std::unique_ptr<Line> line;
  const tracefs::TracingData* tracing;
  Sample sample{};  // kept for its vectors' memory
};

Printer::Printer(std::string& out, Style style, const tracefs::TracingData* tracing)
    : state_(std::make_unique<State>(State{
          style == Style::text ? text_line(out) : json_line(out, style == Style::json), tracing})) {
}

Printer::~Printer() = default;

Result<void> Printer::print(const Record& record) {
  Line& line = *state_->line;
  const bool is_sample = record.type == RecordType::sample;
  line.begin(record);
  if (is_sample && record.event != nullptr && !record.event->name.empty())
    line.text("event", record.event->name);
  Result<void> result = state_->print_body(record);
  if (result) result = is_sample ? state_->print_tracepoint(record) : state_->print_trailer(record);
  if (!result) line.text("error", result.error().cause);
  line.end();
  return result;
}

}  // namespace pevent
