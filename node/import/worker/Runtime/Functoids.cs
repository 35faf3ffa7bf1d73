using System.Globalization;
using System.Xml.XPath;

namespace Imported;

/// <summary>The functions of urn:fermata:functoids, under the names that a stylesheet calls.</summary>
public sealed class Functoids
{
    private static readonly CultureInfo Invariant = CultureInfo.InvariantCulture;

    public static double number(string text) =>
        double.TryParse(text, NumberStyles.Float | NumberStyles.AllowThousands, Invariant, out var value) && double.IsFinite(value)
            ? value
            : double.NaN;

    public static string text(double value) => double.IsFinite(value) ? (value + 0.0).ToString("G15", Invariant) : "";

    public static bool isNumber(string text) => !double.IsNaN(number(text));

    public static bool isDate(string text) => DateTime.TryParse(text, Invariant, out _);

    public static bool isTrue(string text) => text.Trim().Equals("true", StringComparison.OrdinalIgnoreCase) || number(text) > 0;

    public static int compare(string left, string right) =>
        isNumber(left) && isNumber(right) ? number(left).CompareTo(number(right)) : Math.Sign(string.CompareOrdinal(left, right));

    public static string upper(string text) => text.ToUpperInvariant();

    public static string lower(string text) => text.ToLowerInvariant();

    public static string trimLeft(string text) => text.TrimStart();

    public static string trimRight(string text) => text.TrimEnd();

    public static string left(string text, string count) => text[..Count(count, text.Length)];

    public static string right(string text, string count) => text[^Count(count, text.Length)..];

    public static string extract(string text, string first, string last) =>
        Count(first, int.MaxValue) is var start and > 0 && Count(last, text.Length) is var end && end >= start ? text[(start - 1)..end] : "";

    public static int find(string text, string wanted) => wanted == "" ? 0 : text.IndexOf(wanted, StringComparison.Ordinal) + 1;

    public static string character(string code) => Count(code, 128) is var value and > 0 and < 128 ? $"{(char)value}" : "";

    public static string code(string value) => value == "" ? "" : text(value[0]);

    public static string hex(string value) => isNumber(value) ? ((int)number(value)).ToString("X", Invariant) : "";

    public static string octal(string value) => isNumber(value) ? Convert.ToString((int)number(value), 8) : "";

    public static string integer(string value) => Math.Floor(number(value)) is var floor and >= int.MinValue and <= int.MaxValue ? text(floor) : "";

    public static string round(string value, string places) =>
        number(places) is > -1 and < 16 ? text(Math.Round(number(value), (int)number(places))) : "";

    public static double math(string method, double x) => Call(method, x);

    public static double math(string method, double x, double y) => double.IsNaN(x + y) ? double.NaN : Call(method, x, y);

    public static string sum(XPathNodeIterator nodes) => Reduce(nodes, numbers => numbers.Aggregate((a, b) => a + b));

    public static string min(XPathNodeIterator nodes) => Reduce(nodes, Enumerable.Min);

    public static string max(XPathNodeIterator nodes) => Reduce(nodes, Enumerable.Max);

    public static string average(XPathNodeIterator nodes) => Reduce(nodes, numbers => numbers.Aggregate((a, b) => a + b) / nodes.Count);

    public static string addDays(string date, string days) =>
        DateTime.TryParse(date, Invariant, DateTimeStyles.AdjustToUniversal, out var start) && isNumber(days)
            ? start.AddDays((int)number(days)).ToString("yyyy-MM-dd", Invariant)
            : "";

    public static string now(string format) => DateTime.UtcNow.ToString(format, Invariant);

    private static int Count(string text, int most) => number(text) > 0 ? (int)Math.Min(number(text), most) : 0;

    private static double Call(string method, params double[] arguments) =>
        (double)typeof(Math).GetMethod(method, [.. arguments.Select(_ => typeof(double))])!.Invoke(null, [.. arguments.Cast<object>()])!;

    private static string Reduce(XPathNodeIterator nodes, Func<IEnumerable<double>, double> reduce)
    {
        var numbers = nodes.Cast<XPathNavigator>().Select(node => number(node.Value)).Where(double.IsFinite).ToList();
        return numbers.Count == 0 ? "" : text(reduce(numbers));
    }
}
