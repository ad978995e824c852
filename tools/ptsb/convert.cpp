// ptsb convert: a recording in another form.
#include "file/convert.hpp"

#include <unistd.h>

#include "decoding_options.hpp"
#include "messages.hpp"
#include "terminal.hpp"

namespace ptsb::cli {
namespace {

class ConvertCommand final : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{"convert",
                      "Copy a recording into another form",
                      "ptsb convert perf.data --form pipe --compress -o small.data",
                      {}};
    auto& arguments = synopsis.arguments;
    input_.declare_input(arguments);
    arguments.insert(
        arguments.end(),
        {{"-o,--output",
          &output_,
          "The recording to write; - for standard output",
          "FILE",
          {},
          true},
         {"--form,--format",
          &form_,
          "The form to write (default: that of the input)",
          "FORM",
          {"file", "pipe"}},
         {"-z,--compress", &compress_, "Compress with zstd, as perf record -z does"},
         {"--compression-level", &level_, "Compress at this level, 1 to 22", "N"},
         {"--decompress,--no-compress", &decompress_, "Do not compress, even if the input is"},
         {"--tsc", &tsc_, "Replace each time with the time stamp counter"},
         {"--tsc-offset", &tsc_offset_, "With --tsc, add this; it may be negative", "N"}});
    return synopsis;
  }

  Status run() override {
    const pevent::ConvertOptions chosen = options();
    if (output_ == "-" && ::isatty(STDOUT_FILENO) != 0)
      throw UsageError("a recording is not written to a terminal; name a file with -o");
    const pevent::Reader reader = input_.open_records();
    const auto left_out = pevent::convert(reader, output_, chosen);
    if (!left_out) fail_to_write(output_, left_out.error());
    return report_problems(reader, *left_out);
  }

 private:
  [[nodiscard]] pevent::ConvertOptions options() const {
    if (level_ && (*level_ < 1 || *level_ > 22))
      throw UsageError("--compression-level is from 1 to 22");
    if (decompress_ && (compress_ || level_)) throw UsageError("either compress or --decompress");
    if (tsc_offset_ && !tsc_) throw UsageError("--tsc-offset needs --tsc");
    pevent::ConvertOptions options;
    if (form_) options.form = *form_ == "pipe" ? pevent::Form::pipe : pevent::Form::file;
    if (compress_ || level_) options.compression_level = static_cast<int>(level_.value_or(1));
    if (decompress_) options.compression_level = 0;
    if (tsc_) options.tsc_offset = tsc_offset_.value_or(0);
    return options;
  }

  RecordingOptions input_;
  std::string output_;
  std::optional<std::string> form_;
  std::optional<std::uint64_t> level_;
  std::optional<std::int64_t> tsc_offset_;
  bool compress_ = false, decompress_ = false, tsc_ = false;
};

const Registered<ConvertCommand> convert_command;

}  // namespace
}  // namespace ptsb::cli
