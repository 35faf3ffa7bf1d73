using System.Globalization;
using System.Reflection;
using System.Runtime.Serialization;
using System.Text;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Xml;

using Microsoft.XLANGs.BaseTypes;

namespace Imported;

/// <summary>
/// Calls the classes in Code for an orchestration. A request has a class, a member and arguments, and perhaps
/// a target, the types of the arguments, and the classes of exception that the orchestration catches. The answer has
/// such an exception, or else the result, and the target and the arguments as the call has left them.
/// </summary>
internal static class Calls
{
    public static string Run(string request)
    {
        var call = JsonNode.Parse(request)!;
        try
        {
            return Invoke(call).ToJsonString();
        }
        catch (TargetInvocationException failure) when (failure.InnerException is { } error && CaughtAs(error, Names(call["caught"])) is { } type)
        {
            return new JsonObject { ["exception"] = new JsonObject { ["type"] = type, ["message"] = error.Message } }.ToJsonString();
        }
    }

    private static string[] Names(JsonNode? list) => list?.Deserialize<string[]>() ?? [];

    /// <summary>The name of the first of these classes that the exception has, or its own for a general handler.</summary>
    private static string? CaughtAs(Exception error, string[] classes)
    {
        var lineage = new List<Type>();
        for (var type = error.GetType(); type is not null; type = type.BaseType)
        {
            lineage.Add(type);
        }
        var caught = classes.SelectMany(name => lineage.Where(it => $".{it.FullName}".EndsWith($".{name}", StringComparison.Ordinal))).FirstOrDefault();
        return caught == typeof(Exception) ? error.GetType().Name : caught?.Name;
    }

    private static JsonObject Invoke(JsonNode call)
    {
        var (name, member) = ((string)call["class"]!, (string)call["member"]!);
        var given = call["arguments"]?.AsArray() ?? [];
        var type = typeof(Calls).Assembly.GetTypes().First(it => it.FullName?.Replace('+', '.') == name);
        var target = Read(call["target"], type);
        object? result;
        object?[] arguments;
        if (type.GetField(member) is { } field)
        {
            arguments = [.. given.Select(it => Read(it, field.FieldType))];
            if (arguments is [var value])
            {
                field.SetValue(target, value);
            }
            result = field.GetValue(target);
        }
        else
        {
            var types = Names(call["types"]);
            var method = Choose(type, member, given.Count, types);
            Type TypeOf(ParameterInfo parameter) =>
                (parameter.ParameterType == typeof(object) ? Type.GetType($"System.{types.ElementAtOrDefault(parameter.Position)}") : null) ?? parameter.ParameterType;
            arguments = [.. given.Zip(method.GetParameters(), (value, parameter) => Read(value, TypeOf(parameter)))];
            result = method is ConstructorInfo constructor ? constructor.Invoke(arguments) : method.Invoke(target, arguments);
        }
        return new JsonObject { ["result"] = Write(result), ["target"] = Write(target), ["arguments"] = new JsonArray([.. arguments.Select(Write)]) };
    }

    /// <summary>Of overloads, the one whose parameters are nearest to the types of the arguments.</summary>
    private static MethodBase Choose(Type type, string member, int count, string[] types)
    {
        MethodBase[] all = member == "new" ? type.GetConstructors() : [.. type.GetMethods().Where(it => it.Name == member || it.Name == $"get_{member}" || it.Name == $"set_{member}")];
        int Misfits(MethodBase method) => types.Zip(method.GetParameters(), (given, parameter) => (given, parameter.ParameterType.Name.TrimEnd('&')) switch
        {
            var (one, other) when one == other => 0,
            ("Int32", "Int64") => 1,
            ("Int32", "Decimal" or "Double") => 2,
            (_, "Object") => 3,
            _ => 10,
        }).Sum();
        var best = all.Where(it => it.GetParameters().Length == count).GroupBy(Misfits).MinBy(it => it.Key)?.ToList();
        return best is [var only] ? only : throw new AmbiguousMatchException($"{type} has no one {member} for these arguments");
    }

    private static object? Read(JsonNode? value, Type type)
    {
        type = type.IsByRef ? type.GetElementType()! : type;
        var text = value?.ToString();
        return text switch
        {
            null => null,
            _ when type == typeof(string) || type == typeof(object) => text,
            _ when type == typeof(XLANGMessage) => new XLANGMessage(new XLANGPart(text)),
            _ when type == typeof(XLANGPart) => new XLANGPart(text),
            _ when type == typeof(XmlDocument) || type == typeof(XmlNode) => XLANGPart.Parse(text),
            _ when type == typeof(XmlElement) => XLANGPart.Parse(text).DocumentElement,
            _ when type == typeof(StringBuilder) => new StringBuilder(text),
            _ when type == typeof(TimeSpan) => TimeSpan.FromSeconds(double.Parse(text.TrimEnd('s'), CultureInfo.InvariantCulture)),
            _ when type == typeof(Exception) => new InvalidOperationException(text),
            _ when IsSimple(type) => value.Deserialize(type),
            "" => Activator.CreateInstance(type),
            _ => Serializer(type).ReadObject(XmlReader.Create(new StringReader(text))),
        };
    }

    private static JsonNode? Write(object? value)
    {
        switch (value)
        {
            case null or XLANGMessage or XLANGPart or Exception:
                return null;
            case XmlNode node:
                return node.OuterXml;
            case StringBuilder builder:
                return builder.ToString();
            case TimeSpan span:
                return FormattableString.Invariant($"{span.TotalSeconds}s");
            case var _ when value is string || IsSimple(value.GetType()):
                return JsonSerializer.SerializeToNode(value);
            default:
                var text = new StringBuilder();
                using (var writer = XmlWriter.Create(text, new() { OmitXmlDeclaration = true }))
                {
                    Serializer(value.GetType()).WriteObject(writer, value);
                }
                return text.ToString();
        }
    }

    private static bool IsSimple(Type type) =>
        type.IsPrimitive || type.IsEnum || type == typeof(decimal) || type == typeof(DateTime) || type == typeof(Guid);

    private static DataContractSerializer Serializer(Type type)
    {
        // Without the attribute, only what is public would be kept.
        var hasHiddenState = type.GetFields(BindingFlags.Instance | BindingFlags.NonPublic).Any(it => !it.Name.StartsWith('<'));
        return hasHiddenState && !type.IsDefined(typeof(SerializableAttribute))
            ? throw new SerializationException($"{type} must be [Serializable] to be kept between calls")
            : new(type, [typeof(System.Collections.ArrayList), typeof(System.Collections.Hashtable)]);
    }
}
